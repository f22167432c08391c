// What `lungo predict` makes of one image or frame, as its flags say.
#pragma once

#include "predict/classes.hpp"
#include "predict/image_input.hpp"
#include "predict/selection.hpp"
#include "predict/trained_model.hpp"
#include "verb.hpp"

namespace lungo::tool {

/// Throws UsageError for a flag whose value is out of range.
Selection selection_in_flags();
/// For a net that has given no detections. Throws UsageError if a flag needs them.
void refuse_flags_of_detectors();
bool tiles_are_wanted();

inline augment::Size dimensions_of(const Image& image) {
  return {image.width, image.height};
}

class Viewer {
 public:
  Viewer(const TrainedModel& model, const NetState& state, NetRunner& runner);

  const ImageInput& reader() const { return reader_; }
  /// Throws Error in the name of the file.
  PreparedImage prepare(const std::string& file, const Image& image) const;

  /// `blobs` are the net's for the whole image, and have detections. It runs any tiles too.
  /// `floor` is as Selector takes it.
  std::vector<Detection> detections_in(const std::string& file, const Image& image,
                                       const Blobs& blobs, const augment::Frame& frame,
                                       float floor = 1);
  /// After that.
  bool reaches_threshold(const Detection& found) const {
    return found.score >= selector_->threshold(found.label);
  }
  /// Logs the best score, if nothing at all has been given.
  void explain_silence() const;

  std::vector<ClassScore> classes_in(const Blobs::value_type& scores) const;
  nlohmann::ordered_json as_json(const std::vector<ClassScore>& classes) const;

  /// By label. A detector's are whole only after its first detections.
  const std::vector<std::string>& names() const { return names_; }

 private:
  void begin_detecting();
  std::vector<Detection> with_tiles(const std::string& file, const Image& image,
                                    std::vector<Detection> in_whole, float floor);

  const TrainedModel& model_;
  NetRunner& runner_;
  ImageInput reader_;
  std::vector<std::string> names_;
  std::optional<Selector> selector_;
  std::optional<Detection> best_;
  bool has_given_ = false;
};

}  // namespace lungo::tool

// The forms in which `lungo predict` gives detections: JSON, COCO's results, text and a drawn copy.
#pragma once

#include <deque>
#include <nlohmann/json.hpp>

#include "data/detection.hpp"
#include "data/drawing.hpp"
#include "predict/coco_ids.hpp"

namespace lungo::tool {

/// One of a dataset's own ids.
nlohmann::ordered_json id_from(const std::string& text);

/// Detections in one image, as JSON and as marks to draw.
class ShownDetections {
 public:
  explicit ShownDetections(const Image& image) : width_(image.width), height_(image.height) {}

  /// Returns its entry in `json`. One with a track's id takes its colour and its caption from that.
  nlohmann::ordered_json& add(const Detection& found, const std::string& name,
                              std::optional<Index> track = {});

  nlohmann::ordered_json json = nlohmann::ordered_json::array();
  std::vector<Mark> marks;

 private:
  int width_;
  int height_;
  std::deque<Mask> masks_;
};

class DetectionReport {
 public:
  /// `names` are by label.
  DetectionReport(std::vector<std::string> names, CocoIds ids)
      : names_(std::move(names)), ids_(std::move(ids)) {}

  /// Prints the objects, writes the drawn copy unless that is empty, and returns the image's
  /// JSON.
  nlohmann::ordered_json add(const std::string& file, const Image& image,
                             const std::vector<Detection>& found, const std::string& copy);
  void write_coco_results(const std::string& path) const;

 private:
  std::vector<std::string> names_;
  CocoIds ids_;
  nlohmann::ordered_json coco_results_ = nlohmann::ordered_json::array();
};

}  // namespace lungo::tool

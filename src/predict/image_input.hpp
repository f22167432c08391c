// Turns an image into a net's input, as the net's own data layer did in testing.
#pragma once

#include "data/augment/augmenter.hpp"
#include "data/transform.hpp"
#include "format/stored_files.hpp"
#include "predict/net_runner.hpp"

namespace lungo {

/// What the user says, over and above the net.
struct ImageOptions {
  std::optional<Shape> size;  ///< Height and width to resize to, before any crop.
  std::optional<float> scale;
  std::vector<float> mean_values;
  std::string mean_file;
  bool rgb = false;
  std::optional<PixelRange> pixel_range;
};

struct PreparedImage {
  std::map<std::string, Array> inputs;  ///< A batch of one.
  augment::Frame frame;                 ///< Where the image lies in it.
};

class ImageInput {
 public:
  /// Throws Error unless an image is all that `inputs` need.
  ImageInput(const std::vector<NetInput>& inputs, DataDescription data,
             const ImageOptions& options);

  /// What to decode to: 1, 3, or 0 for whatever the file has.
  int channels() const { return channels_; }
  /// The usual size of the net's input, where it has one.
  std::optional<augment::Size> size() const;
  /// Throws Error in the name of the file, also if there is not the memory to work on it.
  Image read(const std::string& path, std::optional<Index> memory_limit = {}) const;
  /// With the same brightness, to be drawn on.
  Image read_in_colour(const std::string& path) const;
  /// Throws Error, in the form that faults.hpp describes.
  PreparedImage prepare(Image image) const;

  const augment::Options& geometry() const { return geometry_; }
  const Transform& transform() const { return transform_; }
  /// What is done to each image, for the log. An export's input is fixed, so a letterbox fills it.
  std::string description(bool for_fixed_input = false) const;

  const DataDescription& data() const { return data_; }

 private:
  void follow_data_layer(const Params& layer);
  void follow_annotated_data(const Params& layer);
  DecodedImage decode(const std::string& path, int channels, Index most_pixels) const;
  void resize_to(const Shape& size);

  std::string images_blob_;
  std::string info_blob_;
  DataDescription data_;
  augment::Options geometry_;
  Transform transform_;
  std::optional<Transformer> transformer_;
  int channels_ = 0;
};

/// The memory that is left once the file is read: within the limit, or else what the machine has.
/// Throws Error if it is too large to read.
Index room_beside_file(const std::string& path, std::optional<Index> memory_limit);

/// Throws Error in the name of the file.
Image read_image(const std::string& path, int channels);

}  // namespace lungo

// The SSD fork's `name_size_file`, which takes boxes back to the pixels of the images.
#pragma once

#include "boxes/box.hpp"
#include "lungo/params.hpp"

namespace lungo {

class ImageSizes {
 public:
  /// From a message with `name_size_file` and `resize_param`. Throws Error for a bad file.
  explicit ImageSizes(const Params& params);

  Index size() const { return std::ssize(images_); }
  const std::string& name(Index image) const { return images_[image].name; }
  /// From fractions of the net's input, and clipped to the image.
  Box in_pixels(Index image, const Box& box) const;

 private:
  struct Entry {
    std::string name;
    float height;
    float width;
  };

  std::vector<Entry> images_;
  float padded_aspect_ = 0;  // Of the input, if images are padded to it.
  float height_scale_ = 0;
  float width_scale_ = 0;
};

}  // namespace lungo

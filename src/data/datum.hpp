// Caffe's record of one labelled sample.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/image.hpp"
#include "lungo/shape.hpp"

namespace lungo {

struct Datum {
  Shape shape;                ///< Channels, height and width. An encoded Datum has none.
  std::string bytes;          ///< One plane after another, or an image's file if `encoded`.
  std::vector<float> floats;  ///< The planes, if there are no bytes.
  int label = 0;
  bool encoded = false;
};

/// Throws Error, in the form that faults.hpp describes, unless the values fill the shape.
Datum parse_datum(std::string_view record);
std::string serialize(const Datum& datum);

/// In 1 or 3 channels, or with 0 in its own. Throws Error, in the same form, if it is no image.
Image image_in(const Datum& datum, int channels = 0);
Datum raw_datum(const Image& image, int label);

}  // namespace lungo

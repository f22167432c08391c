// A mask as a detector predicts it: a small square of probabilities that spans a box.
#pragma once

#include "boxes/mask.hpp"

namespace lungo {

struct SoftMask {
  int side = 0;
  std::vector<float> values;

  /// The pixels of an image where it is above a half, if it spans `box`. It is placed as
  /// torchvision places it: with a border of zeros, on whole pixels, and bilinearly.
  Mask pasted(const Box& box, int width, int height) const;
  /// What it shows of `part`, in fractions of its box, as a square of its own.
  SoftMask cropped(const Box& part) const;
};

}  // namespace lungo

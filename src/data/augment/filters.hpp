// The parts of augmentation that OpenCV does.
#pragma once

#include "data/augment/pixels.hpp"

namespace lungo::augment {

Image resampled_by_opencv(const Image& image, Rectangle part, Size size,
                          Resize::Interpolation interpolation);

/// Whatever its `probability`.
void apply_noise(Image& image, const Noise& noise, Draws& draws);

}  // namespace lungo::augment

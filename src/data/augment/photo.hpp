// A classifier's augmentation: a random resized crop (Szegedy et al., 2015), changes of colour, and
// random erasing (Zhong et al., 2020).
#pragma once

#include "data/augment/pixels.hpp"

namespace lungo::augment {

/// With a resized crop, the result is a square of this `side`.
Image varied(Image image, const PhotoOptions& options, int side, Random random);

}  // namespace lungo::augment

// SSD's random crops (Liu et al., 2016). Boxes are in fractions of the image.
#pragma once

#include <span>

#include "boxes/box.hpp"
#include "data/augment/draws.hpp"
#include "data/augment/options.hpp"

namespace lungo::augment {

/// Never empty, and never outside the image.
Box draw_crop(const CropSampler& sampler, Draws& draws);

/// One of the crops that the samplers find, each as likely; the whole image if they find none.
Box choose_crop(std::span<const CropSampler> samplers, std::span<const Box> objects, Draws& draws);

}  // namespace lungo::augment

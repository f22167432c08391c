// The parts of augmentation that change pixels and know nothing of objects.
#pragma once

#include <functional>
#include "data/augment/draws.hpp"
#include "data/augment/options.hpp"
#include "data/image.hpp"

namespace lungo::augment {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

/// In whole pixels.
struct Rectangle {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
  bool operator==(const Rectangle&) const = default;
};

/// `colour` has no value for black, one, or one for each channel.
Image plain(Size size, int channels, const std::vector<float>& colour);

/// `part` of the image, brought to `size`.
Image resampled(const Image& image, Rectangle part, Size size,
                Resize::Interpolation interpolation = Resize::Interpolation::kLinear);

/// `piece` must lie inside `canvas`.
void paste(const Image& piece, int left, int top, Image& canvas);

/// An image of `size` with this one at `left` and `top`, and a border as `resize` says.
Image padded(const Image& image, int left, int top, Size size, const Resize& resize);

void flip_left_to_right(Image& image);
/// `change` is asked once for each level, and its answer is cut to 8 bits.
void map_levels(Image& image, const std::function<float(float)>& change);

void distort(Image& image, const Distortion& distortion, Draws& draws);
void add_noise(Image& image, const Noise& noise, Draws& draws);

}  // namespace lungo::augment

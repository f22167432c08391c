#include "data/augment/photo.hpp"

#include <cmath>

namespace lungo::augment {
namespace {

std::optional<Rectangle> random_patch(const Image& image, const PatchLimits& limits, Draws& draws) {
  constexpr int kTrials = 10;
  const float whole = static_cast<float>(image.width) * static_cast<float>(image.height);
  const float log_ratio = std::log(limits.most_aspect_ratio);
  for (int trial = 0; trial < kTrials; ++trial) {
    const float area = whole * draws.between(limits.area.low, limits.area.high);
    const float ratio = std::exp(draws.between(-log_ratio, log_ratio));
    const auto width = static_cast<int>(std::lround(std::sqrt(area * ratio)));
    const auto height = static_cast<int>(std::lround(std::sqrt(area / ratio)));
    if (width < 1 || height < 1 || width > image.width || height > image.height) continue;
    return Rectangle{static_cast<int>(draws.below(image.width - width + 1)),
                     static_cast<int>(draws.below(image.height - height + 1)), width, height};
  }
  return std::nullopt;
}

Rectangle central_square(const Image& image) {
  const int side = std::min(image.width, image.height);
  return {(image.width - side) / 2, (image.height - side) / 2, side, side};
}

}  // namespace

Image varied(Image image, const PhotoOptions& options, int side, Random random) {
  Draws draws(random);
  if (options.resized_crop) {
    const Rectangle part =
        random_patch(image, *options.resized_crop, draws).value_or(central_square(image));
    image = resampled(image, part, {side, side});
  }
  distort(image, options.distortion, draws);
  if (!draws.chance(options.erase_probability)) return image;
  if (const std::optional<Rectangle> part = random_patch(image, options.erased, draws)) {
    Image noise(part->width, part->height, image.channels);
    for (std::uint8_t& level : noise.pixels) level = draws.below(256);
    paste(noise, part->left, part->top, image);
  }
  return image;
}

}  // namespace lungo::augment

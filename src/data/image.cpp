// What is done to pixels.
#include "data/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "data/augment/pixels.hpp"
#include "data/augment/vector/pixel_runs.hpp"
#include "lungo/error.hpp"

namespace lungo {

Image::Image(Index columns, Index rows, int channel_count, Index most_pixels)
    : width(static_cast<int>(columns)), height(static_cast<int>(rows)), channels(channel_count) {
  LUNGO_CHECK(channels == 1 || channels == 3);
  if (columns <= 0 || rows <= 0) {
    throw Error(fmt::format("it is {}x{}, which is no pixels at all", columns, rows));
  }
  if (columns > kMaxImagePixels / rows) {
    throw Error(fmt::format("it is {}x{}, which is more than the limit of {} pixels", columns, rows,
                            kMaxImagePixels),
                "shrink the image, or cut it into tiles");
  }
  if (columns * rows > most_pixels) {
    throw Error(fmt::format("it is {}x{}, and there is memory for {:.1f} million pixels", columns,
                            rows, static_cast<double>(most_pixels) / 1e6),
                "shrink the image, or raise `--memory_limit`");
  }
  pixels.resize(columns * rows * channels);
}

Image resized(const Image& image, int width, int height) {
  return augment::resampled(image, {0, 0, image.width, image.height}, {width, height});
}

Image with_longer_side(const Image& image, int side) {
  const double scale = static_cast<double>(side) / std::max(image.width, image.height);
  const auto scaled = [&](int length) {
    return std::max(static_cast<int>(std::lround(length * scale)), 1);
  };
  return resized(image, scaled(image.width), scaled(image.height));
}

Image with_channels(Image image, int channels) {
  if (image.channels == channels) return image;
  Image result(image.width, image.height, channels);
  const std::uint8_t* from = image.pixels.data();
  std::uint8_t* to = result.pixels.data();
  const Index count = Index{image.width} * image.height;
  if (channels == 3) {
    augment::interleave({from, from, from}, count, to);
    return result;
  }
  for (Index i = 0; i < count; ++i, from += 3)  // In OpenCV's fixed point.
    to[i] = (from[0] * 3735 + from[1] * 19235 + from[2] * 9798 + (1 << 14)) >> 15;
  return result;
}

std::string planes_of(const Image& image) {
  if (image.channels == 1) return {image.pixels.begin(), image.pixels.end()};
  std::string planes(image.pixels.size(), '\0');
  augment::deinterleave(image.pixels.data(), Index{image.width} * image.height,
                        reinterpret_cast<std::uint8_t*>(planes.data()));
  return planes;
}

Image image_from_planes(std::string_view planes, Index width, Index height, int channels) {
  Image image(width, height, channels);
  LUNGO_CHECK(planes.size() == image.pixels.size());
  const auto* first = reinterpret_cast<const std::uint8_t*>(planes.data());
  const Index count = width * height;
  if (channels == 1) {
    std::copy_n(first, count, image.pixels.data());
  } else {
    augment::interleave({first, first + count, first + 2 * count}, count, image.pixels.data());
  }
  return image;
}

}  // namespace lungo

// What is done to pixels.
#include "data/image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "data/opencv.hpp"
#include "lungo/error.hpp"

namespace lungo {
namespace {

std::vector<cv::Mat> plane_matrices(const char* planes, const Image& like) {
  std::vector<cv::Mat> matrices(like.channels);
  for (Index c = 0; c < like.channels; ++c) {
    matrices[c] = matrix_at(planes + c * like.width * like.height, like.width, like.height, 1);
  }
  return matrices;
}

}  // namespace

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
  Image result(width, height, image.channels);
  cv::resize(matrix_of(image), matrix_of(result), {width, height}, 0, 0, cv::INTER_LINEAR);
  return result;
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
  cv::cvtColor(matrix_of(image), matrix_of(result),
               channels == 1 ? cv::COLOR_BGR2GRAY : cv::COLOR_GRAY2BGR);
  return result;
}

Image upright(Image image, int orientation) {
  // Orientations 5 to 8 are 1 to 4 after a transposition.
  if (orientation > 4) {
    Image transposed(image.height, image.width, image.channels);
    cv::transpose(matrix_of(image), matrix_of(transposed));
    image = std::move(transposed);
    orientation -= 4;
  }
  if (orientation > 1) {
    constexpr int kFlipCodes[] = {/*left to right*/ 1, /*both ways*/ -1, /*top to bottom*/ 0};
    cv::flip(matrix_of(image), matrix_of(image), kFlipCodes[orientation - 2]);
  }
  return image;
}

std::string planes_of(const Image& image) {
  std::string planes(image.pixels.size(), '\0');
  cv::split(matrix_of(image), plane_matrices(planes.data(), image).data());
  return planes;
}

Image image_from_planes(std::string_view planes, Index width, Index height, int channels) {
  Image image(width, height, channels);
  LUNGO_CHECK(planes.size() == image.pixels.size());
  cv::merge(plane_matrices(planes.data(), image), matrix_of(image));
  return image;
}

}  // namespace lungo

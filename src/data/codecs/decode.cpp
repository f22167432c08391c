// Gives a file to its decoder, and turns the result upright.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/full_library.hpp"
#include "base/text.hpp"
#include "data/codecs/codecs.hpp"
#include "data/opencv.hpp"

namespace lungo {
namespace {

std::string what_else_it_is(std::string_view bytes) {
  if (bytes.empty()) return "it is empty";
  if (bytes.starts_with("GIF8")) return "it is a GIF";
  if (bytes.size() > 4 && bytes.substr(4).starts_with("ftyp")) return "it is HEIC, AVIF or a video";
  if (bytes.starts_with("<")) return "it is HTML or XML";
  if (bytes.starts_with("version https://git-lfs")) return "it is a Git LFS pointer";
  return fmt::format("it starts with `{}`", visible(bytes.substr(0, 8)));
}

DecodedImage decode_as_stored(std::string_view bytes, bool grey, Index most_pixels,
                              const codec::DepthRule& rule) {
  switch (image_format(bytes)) {
    case ImageFormat::kJpeg:
      return codec::decode_jpeg(bytes, grey, most_pixels);
    case ImageFormat::kPng:
      return codec::decode_png(bytes, most_pixels, rule);
    case ImageFormat::kWebp:
      return codec::decode_webp(bytes, most_pixels);
    case ImageFormat::kTiff:
      return codec::decode_tiff(bytes, most_pixels, rule);
    case ImageFormat::kBmp:
      return codec::decode_bmp(bytes, most_pixels);
    case ImageFormat::kUnknown:
      break;
  }
  throw Error(fmt::format("it is not JPEG, PNG, WebP, TIFF or BMP ({})", what_else_it_is(bytes)));
}

}  // namespace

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

DecodedImage decode_as_shown(std::string_view bytes, int channels, Index most_pixels,
                             const codec::DepthRule& rule) {
  DecodedImage decoded = decode_as_stored(bytes, channels == 1, most_pixels, rule);
  if (channels == 0) channels = decoded.was_grey ? 1 : 3;
  decoded.image = upright(with_channels(std::move(decoded.image), channels), decoded.orientation);
  return decoded;
}
LUNGO_OFFER(decode_as_shown);

}  // namespace lungo

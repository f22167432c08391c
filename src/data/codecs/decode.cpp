// Knows a file by its first bytes, and gives it to its decoder.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "data/codecs/codecs.hpp"

namespace lungo {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, std::size_t offset, std::string_view signature) {
  return bytes.substr(std::min(offset, bytes.size())).starts_with(signature);
}

std::string what_else_it_is(std::string_view bytes) {
  if (bytes.empty()) return "it is empty";
  if (bytes.starts_with("GIF8")) return "it is a GIF";
  if (has_at(bytes, 4, "ftyp")) return "it is HEIC, AVIF or a video";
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

DecodedImage decode_as_shown(std::string_view bytes, int channels, Index most_pixels,
                             const codec::DepthRule& rule) {
  DecodedImage decoded = decode_as_stored(bytes, channels == 1, most_pixels, rule);
  if (channels == 0) channels = decoded.was_grey ? 1 : 3;
  decoded.image = upright(with_channels(std::move(decoded.image), channels), decoded.orientation);
  return decoded;
}

}  // namespace

ImageFormat image_format(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return ImageFormat::kJpeg;
  if (bytes.starts_with("\x89PNG")) return ImageFormat::kPng;
  if (bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP")) return ImageFormat::kWebp;
  if (bytes.starts_with("BM")) return ImageFormat::kBmp;
  for (const std::string_view signature : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(signature)) return ImageFormat::kTiff;
  }
  return ImageFormat::kUnknown;
}

DecodedImage decode_image(std::string_view bytes, int channels, Index most_pixels,
                          std::optional<PixelRange> range) {
  return decode_as_shown(bytes, channels, most_pixels, {.range = range});
}

DecodedImage decode_keeping_contrast(std::string_view bytes, int channels, Index most_pixels) {
  return decode_as_shown(bytes, channels, most_pixels, {.keeps_contrast = true});
}

}  // namespace lungo

// Knows a file by its first bytes.
#include <algorithm>

#include "base/full_library.hpp"
#include "data/codecs/codecs.hpp"

namespace lungo {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, std::size_t offset, std::string_view signature) {
  return bytes.substr(std::min(offset, bytes.size())).starts_with(signature);
}

auto decoder() {
  return LUNGO_FULL(decode_as_shown, "decode image files");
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
  return decoder()(bytes, channels, most_pixels, {.range = range});
}

DecodedImage decode_keeping_contrast(std::string_view bytes, int channels, Index most_pixels) {
  return decoder()(bytes, channels, most_pixels, {.keeps_contrast = true});
}

}  // namespace lungo

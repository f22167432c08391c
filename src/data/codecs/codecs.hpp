// One decoder for each file format. Each gives the image as it is stored, with the orientation
// that decode_image then applies.
//
// libjpeg and libpng need error handlers that do not return. Ours throw, which the C libraries'
// unwind tables allow, and which runs the destructors that longjmp would skip.
#pragma once

#include <string_view>

#include "data/codecs/depth.hpp"
#include "data/image.hpp"
#include "lungo/error.hpp"

namespace lungo::codec {

/// With `grey`, colour is left undecoded where the file allows it.
DecodedImage decode_jpeg(std::string_view bytes, bool grey, Index most_pixels);
DecodedImage decode_png(std::string_view bytes, Index most_pixels, const DepthRule& rule);
DecodedImage decode_webp(std::string_view bytes, Index most_pixels);
DecodedImage decode_tiff(std::string_view bytes, Index most_pixels, const DepthRule& rule);
DecodedImage decode_bmp(std::string_view bytes, Index most_pixels);

/// From 1 to 8. Damaged EXIF data gives 1, as it does in viewers.
int exif_orientation(std::string_view exif);

inline Error unreadable(std::string_view format, std::string_view reason) {
  return Error("it is not a readable " + std::string(format) + " (" + std::string(reason) + ")");
}

}  // namespace lungo::codec

namespace lungo {

/// What `decode_image` does, with any rule.
DecodedImage decode_as_shown(std::string_view bytes, int channels, Index most_pixels,
                             const codec::DepthRule& rule);

}  // namespace lungo

#include <png.h>

#include <bit>
#include <cstring>
#include <new>

#include "data/codecs/codecs.hpp"

namespace lungo {
namespace {

[[noreturn]] void throw_png_error(png_structp /*state*/, png_const_charp reason) {
  throw codec::unreadable("PNG", reason);
}

void ignore_warning(png_structp /*state*/, png_const_charp /*reason*/) {}

void read_bytes(png_structp state, png_bytep out, std::size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(state));
  if (count > rest.size()) throw_png_error(state, "truncated");
  std::memcpy(out, rest.data(), count);
  rest.remove_prefix(count);
}

struct PngSession {
  PngSession() = default;
  PngSession(const PngSession&) = delete;
  PngSession& operator=(const PngSession&) = delete;
  ~PngSession() { png_destroy_read_struct(&state, &info, nullptr); }

  png_structp state =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_png_error, ignore_warning);
  png_infop info = png_create_info_struct(state);
};

int png_orientation(const PngSession& png) {
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png.state, png.info, &size, &exif) == 0) return 1;
  return codec::exif_orientation({reinterpret_cast<const char*>(exif), size});
}

}  // namespace

DecodedImage codec::decode_png(std::string_view bytes, Index most_pixels, const DepthRule& rule) {
  const PngSession png;
  if (png.info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png.state, &bytes, read_bytes);
  png_set_user_limits(png.state, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Image has the limit.
  png_read_info(png.state, png.info);

  const int type = png_get_color_type(png.state, png.info);
  DecodedImage decoded{.was_grey = (type & PNG_COLOR_MASK_COLOR) == 0,
                       .had_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0 ||
                                    png_get_valid(png.state, png.info, PNG_INFO_tRNS) != 0};
  decoded.image =
      Image(png_get_image_width(png.state, png.info), png_get_image_height(png.state, png.info),
            decoded.was_grey ? 1 : 3, most_pixels);
  png_set_expand(png.state);
  if (std::endian::native == std::endian::little) png_set_swap(png.state);
  png_set_strip_alpha(png.state);
  png_set_bgr(png.state);
  const int passes = png_set_interlace_handling(png.state);
  png_read_update_info(png.state, png.info);

  const bool is_deep = png_get_bit_depth(png.state, png.info) == 16;
  DeepSamples deep{.usual_byte = high_byte};
  if (is_deep) deep.bytes.resize(2 * decoded.image.pixels.size());
  std::uint8_t* rows = is_deep ? deep.bytes.data() : decoded.image.pixels.data();
  const std::size_t row_bytes = png_get_rowbytes(png.state, png.info);
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < decoded.image.height; ++y) {
      png_read_row(png.state, rows + y * row_bytes, nullptr);
    }
  }
  png_read_end(png.state, png.info);
  if (is_deep) reduce_depth(deep, rule, decoded);
  decoded.orientation = png_orientation(png);
  return decoded;
}

std::string encode_png(const Image& image) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = image.width;
  png.height = image.height;
  png.format = image.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_BGR;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) ==
      0) {
    throw Error(std::string("it cannot be encoded as PNG (") + png.message + ")");
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace lungo

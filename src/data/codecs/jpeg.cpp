#include <algorithm>
#include <array>
#include <cstdio>  // jpeglib.h needs FILE.

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/codecs/codecs.hpp"

namespace lungo {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;

struct JpegErrors : jpeg_error_mgr {
  bool met_end_of_file = false;
};

[[noreturn]] void throw_jpeg_error(j_common_ptr state) {
  if (static_cast<JpegErrors*>(state->err)->met_end_of_file)
    throw codec::unreadable("JPEG", "truncated");
  std::array<char, JMSG_LENGTH_MAX> reason{};
  state->err->format_message(state, reason.data());
  throw codec::unreadable("JPEG", reason.data());
}

// libjpeg only warns when it makes pixels up. Its other warnings are of harmless oddities. At the
// end of the file it supplies an end marker, and warns again if a scan needs more than it has.
void throw_if_pixels_are_lost(j_common_ptr state, int /*level*/) {
  if (state->err->msg_code == JWRN_JPEG_EOF)
    static_cast<JpegErrors*>(state->err)->met_end_of_file = true;
  for (const int code : {JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
    if (state->err->msg_code == code) throw_jpeg_error(state);
  }
}

template <class State>
struct JpegSession {
  JpegSession() {
    state.err = jpeg_std_error(&errors);
    errors.error_exit = throw_jpeg_error;
    errors.emit_message = throw_if_pixels_are_lost;
  }
  JpegSession(const JpegSession&) = delete;
  JpegSession& operator=(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }

  JpegErrors errors{};
  State state{};
};

// libjpeg says nothing of scans that never began, nor of an arithmetic one that is cut short.
bool has_every_scan(const jpeg_decompress_struct& state) {
  for (int c = 0; c < state.num_components; ++c) {
    if (state.comp_info[c].quant_table == nullptr) return false;
    const auto lacks_bits = [](int shift) { return shift != 0; };
    if (state.progressive_mode != 0 && std::ranges::any_of(state.coef_bits[c], lacks_bits))
      return false;
  }
  return state.arith_code == 0;
}

int jpeg_orientation(const jpeg_decompress_struct& state) {
  for (auto* marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif")) return codec::exif_orientation(data);
  }
  return 1;
}

// The inks are stored inverted, as Adobe's programs write them and every reader expects.
void inks_to_bgr(const std::uint8_t* inks, Index width, std::uint8_t* bgr) {
  for (Index x = 0; x < width; ++x) {
    for (int c = 0; c < 3; ++c) {
      bgr[3 * x + c] = (inks[4 * x + 2 - c] * inks[4 * x + 3] + 127) / 255;
    }
  }
}

// Collects the encoder's output in a string.
struct StringDestination : jpeg_destination_mgr {
  StringDestination() : jpeg_destination_mgr{} {
    init_destination = [](j_compress_ptr state) { grow(state); };
    empty_output_buffer = grow;
    term_destination = [](j_compress_ptr state) {
      auto& self = *static_cast<StringDestination*>(state->dest);
      self.bytes.resize(self.bytes.size() - self.free_in_buffer);
    };
  }
  static boolean grow(j_compress_ptr state) {
    auto& self = *static_cast<StringDestination*>(state->dest);
    const std::size_t filled = self.bytes.size();
    self.bytes.resize(2 * filled + 4096);
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.bytes.data() + filled);
    self.free_in_buffer = self.bytes.size() - filled;
    return TRUE;
  }

  std::string bytes;
};

}  // namespace

DecodedImage codec::decode_jpeg(std::string_view bytes, bool grey, Index most_pixels) {
  JpegSession<jpeg_decompress_struct> session;
  jpeg_decompress_struct& state = session.state;
  jpeg_create_decompress(&state);
  jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&state, kExifMarker, 0xFFFF);
  jpeg_read_header(&state, TRUE);
  if (session.errors.met_end_of_file) throw unreadable("JPEG", "truncated");

  DecodedImage decoded{.was_grey = state.num_components == 1,
                       .orientation = jpeg_orientation(state)};
  const bool in_inks = state.num_components == 4;
  const bool to_grey = !in_inks && (grey || decoded.was_grey);
  decoded.image = Image(state.image_width, state.image_height, to_grey ? 1 : 3, most_pixels);
  state.out_color_space = to_grey ? JCS_GRAYSCALE : JCS_EXT_BGR;
  if (in_inks) state.out_color_space = JCS_CMYK;
  std::vector<std::uint8_t> inks(in_inks ? Index{4} * state.image_width : 0);

  jpeg_start_decompress(&state);
  for (int y = 0; y < decoded.image.height; ++y) {
    JSAMPROW row = in_inks ? inks.data() : decoded.image.row(y);
    jpeg_read_scanlines(&state, &row, 1);
    if (in_inks) inks_to_bgr(row, decoded.image.width, decoded.image.row(y));
  }
  if (session.errors.met_end_of_file && !has_every_scan(state))
    throw unreadable("JPEG", "truncated");
  return decoded;
}

std::string encode_jpeg(const Image& image, int quality) {
  if (image.width > JPEG_MAX_DIMENSION || image.height > JPEG_MAX_DIMENSION) {
    throw Error("it has a side longer than the 65500 pixels that JPEG allows", "encode it as PNG");
  }
  StringDestination destination;
  JpegSession<jpeg_compress_struct> session;
  jpeg_compress_struct& state = session.state;
  jpeg_create_compress(&state);
  state.dest = &destination;
  state.image_width = image.width;
  state.image_height = image.height;
  state.input_components = image.channels;
  state.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_EXT_BGR;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, quality, TRUE);

  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < image.height; ++y) {
    auto* row = const_cast<JSAMPROW>(image.row(y));
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  return std::move(destination.bytes);
}

}  // namespace lungo

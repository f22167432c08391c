// Windows bitmaps, which stb_image decodes. It makes up the pixels that a file lacks, so the header
// is checked first.
#include <stb/stb_image.h>

#include <cstdlib>
#include <memory>

#include "data/byte_reader.hpp"
#include "data/codecs/codecs.hpp"
#include "data/opencv.hpp"

namespace lungo::codec {
namespace {

// stb_image knows no RLE and no 2 bits, and LMDBs hold such files as they are. So their indices
// into the palette are first unpacked, a byte for each, in padded rows.
std::string unpacked_indices(const ByteReader& file, Index start, Index bits, const Image& like) {
  const Index stride = divide_up(Index{like.width}, 4) * 4;
  std::string indices(stride * like.height, '\0');
  Index x = 0;
  Index y = 0;
  const auto paint = [&](Index offset, Index i) {
    const Index index = file.number(offset + i * bits / 8, 1) >> (8 - bits - i * bits % 8);
    if (x < like.width) indices[y * stride + x] = static_cast<char>(index % (1 << bits));
    ++x;
  };
  for (; bits == 2 && y < like.height; ++y) {
    for (x = 0; x < like.width;) paint(start + y * divide_up(Index{like.width}, 16) * 4, x);
  }
  // Pairs of bytes: a count and what to repeat, or zero and an instruction.
  enum Instruction { kNextRow = 0, kEnd = 1, kSkip = 2 };
  for (Index at = start; y < like.height;) {
    const Index count = file.number(at++, 1);
    const Index second = file.number(at++, 1);
    for (Index i = 0; i < count; ++i) paint(at - 1, i % (8 / bits));
    if (count > 0) continue;
    if (second == kEnd) break;
    if (second == kNextRow || second == kSkip) {
      x = second == kSkip ? x + file.number(at++, 1) : 0;
      y += second == kSkip ? file.number(at++, 1) : 1;
    } else {
      for (Index i = 0; i < second; ++i) paint(at, i);
      at += divide_up(second * bits, 16) * 2;
    }
  }
  return indices;
}

}  // namespace

DecodedImage decode_bmp(std::string_view bytes, Index most_pixels) {
  const ByteReader file{bytes};
  const Index start = file.number(10, 4);
  const Index header_end = Index{14} + file.number(14, 4);
  const bool os2 = header_end == 26;
  const Index width = os2 ? file.number(18, 2) : file.number(18, 4);
  const auto height = static_cast<std::int32_t>(os2 ? file.number(20, 2) : file.number(22, 4));
  const Index bits = file.number(os2 ? 24 : 28, 2);
  const Index compression = os2 ? 0 : file.number(30, 4);
  const bool has_masks = compression == 3;
  const bool is_packed = (compression == 0 && bits == 2) || (compression == 1 && bits == 8) ||
                         (compression == 2 && bits == 4);
  if (compression != 0 && !has_masks && !is_packed)
    throw unreadable("BMP", "an unknown depth or compression");
  DecodedImage decoded{.image = Image(width, std::abs(Index{height}), 3, most_pixels),
                       .was_grey = bits <= 8,
                       .had_alpha = has_masks && header_end >= 70 && file.number(66, 4) != 0};
  const Index row_bytes = divide_up(width * bits, 8);
  if (!is_packed)
    file.require(start, divide_up(row_bytes, 4) * 4 * (decoded.image.height - 1) + row_bytes);
  if (start < header_end + (bits <= 8 ? 3 : 0) || start > std::ssize(bytes))
    throw unreadable("BMP", "a damaged header");

  // stb_image misreads later headers, short palettes and gaps, so it gets the plainest form: the
  // first 40 bytes of header, any masks or a palette with every entry, and then the pixels.
  std::string plain(bytes.substr(0, os2 ? 26 : (has_masks ? 66 : 54)));
  if (bits <= 8) {
    const std::size_t entry = os2 ? 3 : 4;
    std::string palette(
        bytes.substr(header_end, std::min<Index>(start - header_end, entry << bits)));
    palette.resize(os2 ? 780 : 1024);  // It takes OS/2's header to be 12 bytes longer than it is.
    for (std::size_t i = 0; i < palette.size(); i += entry) {
      decoded.was_grey &= palette[i] == palette[i + 1] && palette[i] == palette[i + 2];
    }
    plain += palette;
  }
  plain.replace(10, 8,
                {static_cast<char>(plain.size() & 255), static_cast<char>(plain.size() >> 8), 0, 0,
                 static_cast<char>(os2 ? 12 : 40), 0, 0, 0});
  if (is_packed) plain[os2 ? 24 : 28] = 8;
  if (is_packed && !os2) plain[30] = 0;
  plain += is_packed ? unpacked_indices(file, start, bits, decoded.image) : bytes.substr(start);

  int columns = 0;
  int rows = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgb(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(plain.data()),
                            static_cast<int>(plain.size()), &columns, &rows, nullptr, 3),
      stbi_image_free);
  if (!rgb) throw unreadable("BMP", stbi_failure_reason());
  cv::cvtColor(matrix_at(rgb.get(), columns, rows, 3), matrix_of(decoded.image), cv::COLOR_RGB2BGR);
  return decoded;
}

}  // namespace lungo::codec

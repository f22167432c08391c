// Windows bitmaps, for which distributions have no small library.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "data/byte_reader.hpp"
#include "data/codecs/codecs.hpp"

namespace lungo::codec {
namespace {

enum Compression : std::uint32_t { kNone = 0, kRuns8 = 1, kRuns4 = 2, kMasks = 3 };
using Colour = std::array<std::uint8_t, 3>;

class Bitmap {
 public:
  Bitmap(std::string_view bytes, Index most_pixels) : file_{bytes} {
    constexpr Index kFileHeaderBytes = 14;
    const Index header_bytes = file_.number(kFileHeaderBytes, 4);
    const bool os2 = header_bytes == 12;
    const Index width = os2 ? file_.number(18, 2) : file_.number(18, 4);
    const auto height = static_cast<std::int32_t>(os2 ? file_.number(20, 2) : file_.number(22, 4));
    start_ = file_.number(10, 4);
    bits_ = static_cast<int>(file_.number(os2 ? 24 : 28, 2));
    compression_ = os2 ? kNone : file_.number(30, 4);
    if (!is_known_kind()) throw unreadable("BMP", "an unknown depth or compression");
    top_down_ = height < 0;
    picture_ = Picture(width, std::abs(Index{height}), 3, most_pixels);
    if (bits_ <= 8) {
      read_palette(kFileHeaderBytes + header_bytes, os2 ? 3 : 4);
    } else {
      read_masks(header_bytes);
    }
  }

  DecodedPicture decode() && {
    compression_ == kRuns8 || compression_ == kRuns4 ? read_runs() : read_rows();
    const auto is_grey = [](const Colour& c) { return c[0] == c[1] && c[1] == c[2]; };
    return {.picture = std::move(picture_),
            .was_grey = bits_ <= 8 && std::all_of(palette_.begin(), palette_.end(), is_grey),
            .had_alpha = has_alpha_};
  }

 private:
  bool is_known_kind() const {
    switch (bits_) {
      case 1:
      case 2:
      case 24:
        return compression_ == kNone;
      case 4:
        return compression_ == kNone || compression_ == kRuns4;
      case 8:
        return compression_ == kNone || compression_ == kRuns8;
      case 16:
      case 32:
        return compression_ == kNone || compression_ == kMasks;
      default:
        return false;
    }
  }

  void read_palette(Index offset, int entry_bytes) {
    const Index count = std::min((start_ - offset) / entry_bytes, Index{1} << bits_);
    if (count <= 0) throw unreadable("BMP", "no palette");
    for (Index i = 0; i < count; ++i) {
      for (int c = 0; c < 3; ++c) palette_[i][c] = file_.number(offset + i * entry_bytes + c, 1);
    }
  }

  void read_masks(Index header_bytes) {
    if (compression_ == kMasks) {
      masks_ = {file_.number(62, 4), file_.number(58, 4), file_.number(54, 4)};
      has_alpha_ = header_bytes >= 56 && file_.number(66, 4) != 0;
    } else if (bits_ == 16) {
      masks_ = {0x1F, 0x3E0, 0x7C00};
    }
  }

  // Pixel `x` of those that are packed from `offset` on.
  Colour colour_at(Index offset, Index x) const {
    if (bits_ <= 8) {
      const std::uint32_t byte = file_.number(offset + x * bits_ / 8, 1);
      return palette_[byte >> (8 - bits_ - x * bits_ % 8) & ((1U << bits_) - 1)];
    }
    const std::uint32_t packed = file_.number(offset + x * bits_ / 8, bits_ / 8);
    Colour colour{};
    for (int c = 0; c < 3; ++c) {
      const std::uint64_t mask = masks_[c];
      if (mask != 0) colour[c] = ((packed & mask) * 255 + mask / 2) / mask;
    }
    return colour;
  }

  std::uint8_t* row(Index y) { return picture_.row(top_down_ ? y : picture_.height - 1 - y); }

  // Runs may reach past the edge.
  void paint(Index x, Index y, const Colour& colour) {
    if (x < picture_.width) std::copy(colour.begin(), colour.end(), row(y) + 3 * x);
  }

  void read_rows() {
    const Index row_bytes = (Index{picture_.width} * bits_ + 7) / 8;
    const Index stride = (row_bytes + 3) / 4 * 4;
    file_.require(start_, stride * (picture_.height - 1) + row_bytes);
    for (Index y = 0; y < picture_.height; ++y) {
      const Index offset = start_ + y * stride;
      if (bits_ == 24) {
        std::copy_n(file_.bytes.data() + offset, row_bytes, row(y));
      } else {
        for (Index x = 0; x < picture_.width; ++x) paint(x, y, colour_at(offset, x));
      }
    }
  }

  // Pairs of bytes: a count and what to repeat, or zero and an instruction.
  void read_runs() {
    enum Instruction { kNextRow = 0, kEnd = 1, kSkip = 2 };
    for (Index x = 0, y = 0, at = start_; y < picture_.height;) {
      const Index count = file_.number(at, 1);
      const Index second = file_.number(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (Index i = 0; i < count; ++i) paint(x++, y, colour_at(at - 1, i % (8 / bits_)));
      } else if (second == kNextRow) {
        x = 0;
        ++y;
      } else if (second == kEnd) {
        return;
      } else if (second == kSkip) {
        x += file_.number(at++, 1);
        y += file_.number(at++, 1);
      } else {
        for (Index i = 0; i < second; ++i) paint(x++, y, colour_at(at, i));
        at += (second * bits_ + 15) / 16 * 2;
      }
    }
  }

  ByteReader file_;
  Index start_ = 0;
  int bits_ = 0;
  std::uint32_t compression_ = kNone;
  bool top_down_ = false;
  bool has_alpha_ = false;
  std::array<Colour, 256> palette_{};
  std::array<std::uint32_t, 3> masks_{0xFF, 0xFF00, 0xFF0000};
  Picture picture_;
};

}  // namespace

DecodedPicture decode_bmp(std::string_view bytes, Index most_pixels) {
  return Bitmap(bytes, most_pixels).decode();
}

}  // namespace lungo::codec

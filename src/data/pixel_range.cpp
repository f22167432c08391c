#include "data/pixel_range.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/number.hpp"
#include "data/database_writer.hpp"
#include "data/file_tree.hpp"

namespace lungo {

PixelRange range_for_dataset(std::span<const PixelRange> of_images) {
  if (of_images.empty()) return kWhole16Bits;
  PixelRange all = of_images.front();
  for (const PixelRange& range : of_images) {
    all = {std::min(all.black, range.black), std::max(all.white, range.white)};
  }
  const bool within_16_bits = all.black >= 0 && all.white <= kWhole16Bits.white;
  if (all.is_usable()) {
    return within_16_bits && all.white - all.black > 32768 ? kWhole16Bits : all;
  }
  // One value has no contrast to keep, so it gets the scale that it is most likely on.
  if (within_16_bits && all.white > 1) return kWhole16Bits;
  return {std::min(all.black, 0.0), std::max(all.white, 1.0)};
}

bool nearly_spans(const PixelRange& range, const PixelRange& values) {
  const double margin = (range.white - range.black) / 10;
  return values.black >= range.black - margin && values.white <= range.white + margin;
}

double levels_left(const PixelRange& range, const PixelRange& values) {
  if (!values.is_usable()) return 256;
  const double shared = std::min(range.white, values.white) - std::max(range.black, values.black);
  return 256 * std::max(shared, 0.0) / (range.white - range.black);
}

std::optional<PixelRange> pixel_range_of(const std::string& database_path) {
  const std::string file = file_of_database(database_path, kPixelRangeFile);
  if (file.empty()) return std::nullopt;
  if (const auto range = parse_pixel_range(read_file(file, "pixel range", 1024))) return range;
  throw Error(fmt::format("`{}` is not two rising numbers, such as `0,4095`", file),
              "make the LMDB again with `lungo convert`");
}

std::string pixel_range_text(const PixelRange& range) {
  // Adding zero turns -0 into 0.
  return fmt::format("{},{}", range.black + 0.0, range.white + 0.0);
}

std::optional<PixelRange> parse_pixel_range(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \r\n") + 1);
  const std::size_t comma = text.find(',');
  if (comma == std::string_view::npos) return std::nullopt;
  const auto black = parse_number<double>(text.substr(0, comma));
  const auto white = parse_number<double>(text.substr(comma + 1));
  if (!black || !white || !PixelRange{*black, *white}.is_usable()) return std::nullopt;
  return PixelRange{*black, *white};
}

}  // namespace lungo

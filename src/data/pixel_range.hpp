// The rule by which a dataset's images of more than 8 bits become 8 bits, and its record.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "format/pixel_range.hpp"

namespace lungo {

constexpr PixelRange kWhole16Bits{0, 65535};

/// From each image's `deep_values`, in any order. It spans them all, so a brighter image stays
/// brighter, and is kWhole16Bits if they fill more than half of that. The result is always usable.
PixelRange range_for_dataset(std::span<const PixelRange> of_images);

/// Whether `values` reach past neither end of `range` by more than a tenth of its width.
bool nearly_spans(const PixelRange& range, const PixelRange& values);

/// How many of the 256 levels `range` leaves to an image of these values; all, if it has one
/// value.
double levels_left(const PixelRange& range, const PixelRange& values);
/// With fewer, an image is faint.
constexpr int kFewestGoodLevels = 32;

/// As `lungo convert` left it beside the data, if it did. Throws Error if the file is damaged.
std::optional<PixelRange> pixel_range_of(const std::string& database_path);

/// "7000,8200", which parse_pixel_range reads back exactly.
std::string pixel_range_text(const PixelRange& range);
/// Nothing, unless it is two numbers that make a usable range.
std::optional<PixelRange> parse_pixel_range(std::string_view text);

}  // namespace lungo

// Numbers to and from text, whatever the locale.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lungo/shape.hpp"

namespace lungo::prototxt {

/// As protobuf writes whole numbers: 12, -12, 0x1F or, in octal, 017.
std::optional<Index> parse_integer(std::string_view text);

/// 12, 1., .5, 1e-5, 0.5f, inf or nan, with or without a sign.
std::optional<double> parse_real(std::string_view text);

/// The same, and `true` as 1 and `false` as 0.
std::optional<double> parse_flag(std::string_view text);

/// `value`, if it is whole and small enough for a double to hold exactly.
std::optional<Index> as_whole(double value);

}  // namespace lungo::prototxt

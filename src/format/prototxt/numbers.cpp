#include "format/prototxt/numbers.hpp"

#include <charconv>
#include <cmath>

namespace lungo::prototxt {
namespace {

template <typename T, typename Format>
std::optional<T> parse_all(std::string_view text, Format format) {
  T value{};
  const char* end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, value, format);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace

std::optional<Index> parse_integer(std::string_view text) {
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  const std::string_view digits = text.substr(sign);
  if (digits.starts_with("0x") || digits.starts_with("0X")) {
    return parse_all<Index>(std::string(text).erase(sign, 2), 16);
  }
  return parse_all<Index>(text, digits.starts_with('0') ? 8 : 10);
}

std::optional<double> parse_real(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const auto value = parse_all<double>(text, std::chars_format::general)) return value;
  if (!text.ends_with('f') && !text.ends_with('F')) return std::nullopt;
  return parse_all<double>(text.substr(0, text.size() - 1), std::chars_format::general);
}

std::optional<double> parse_flag(std::string_view text) {
  return parse_real(text == "true" ? "1" : text == "false" ? "0" : text);
}

std::optional<Index> as_whole(double value) {
  if (value != std::floor(value) || std::abs(value) > 0x1p53) return std::nullopt;
  return static_cast<Index>(value);
}

}  // namespace lungo::prototxt

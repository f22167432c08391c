// Floats of 16 bits, as files store them.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace lungo {

/// IEEE 754's binary16.
struct Half {
  explicit operator float() const {
    const std::uint32_t exponent = bits >> 10 & 31;
    const std::uint32_t fraction = bits & 1023;
    const std::uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
    const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                     : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
    return bits >> 15 != 0 ? -size : size;
  }
  std::uint16_t bits;
};

/// The upper half of a float.
struct BFloat16 {
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
  std::uint16_t bits;
};

/// The whole numbers of this type in `bytes`, which need not be aligned.
template <typename Number>
std::vector<float> floats_in(std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(Number));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Number number;
    std::memcpy(&number, bytes.data() + i * sizeof number, sizeof number);
    values[i] = static_cast<float>(number);
  }
  return values;
}

}  // namespace lungo

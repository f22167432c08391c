// From the samples of a PNG or TIFF of more than 8 bits to an Image.
#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include "data/image.hpp"

namespace lungo::codec {

/// Which range counts: `range`; or else a 16-bit file's usual byte, and any other file's own range.
struct DepthRule {
  std::optional<PixelRange> range;
  bool keeps_contrast = false;  ///< A 16-bit file's own range too, if that byte would ruin it.
};

template <class Number>
double sample_as(const std::uint8_t* bytes) {
  Number value{};
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

/// In the order of an Image's pixels, and in the machine's byte order.
struct DeepSamples {
  std::vector<std::uint8_t> bytes;
  int sample_bytes = 2;
  double (*read)(const std::uint8_t*) = sample_as<std::uint16_t>;
  /// For 16-bit integers, the usual byte. LMDBs that hold such files depend on it.
  std::uint8_t (*usual_byte)(std::uint16_t) = nullptr;
  /// Where a larger value is darker, each counts as this less itself.
  std::optional<double> inverted_from;
};

inline std::uint8_t high_byte(std::uint16_t value) {
  return value >> 8;
}

/// Fills the image of `decoded`, which has its size already, and says what was found and done.
void reduce_depth(const DeepSamples& samples, const DepthRule& rule, DecodedImage& decoded);

}  // namespace lungo::codec

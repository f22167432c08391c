// What is kept of each image to find its copies, and the close look that confirms one.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "data/image.hpp"

namespace lungo::datasets {

struct Fingerprint {
  static constexpr int kSide = 16;
  /// What one standard deviation is in `thumbnail`.
  static constexpr float kUnit = 24;

  std::uint64_t hash = 0;  ///< Of the pixels, so that the file's format does not count.
  int width = 0;           ///< 0 if it is no image, and has only the hash.
  int height = 0;
  bool is_blank = false;  ///< Of one colour.
  float mean = 0;         ///< Of the grey thumbnail, before it was normalised.
  float deviation = 0;
  std::array<std::int8_t, std::size_t{kSide} * kSide> thumbnail{};
};

/// The same on every machine.
std::uint64_t content_hash(std::string_view bytes, std::uint64_t seed = 0);

/// Both take images of three channels.
Fingerprint fingerprint_of(const Image& image);
/// Whether they differ by no more than resizing and compression explain, in every part.
bool show_the_same(const Image& a, const Image& b);

}  // namespace lungo::datasets

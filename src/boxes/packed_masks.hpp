// How a blob holds the masks of labelled objects: GxHx(W/16), with 16 pixels of a row in each
// value. Mask g belongs to row g of the labels, and covers the net's whole input.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lungo/shape.hpp"

namespace lungo {

struct PackedMask {
  static constexpr Index kPixelsPerValue = 16;
  static constexpr Index values_in_row(Index width) { return divide_up(width, kPixelsPerValue); }

  /// Packs one row of bytes that are 0 or 1.
  static constexpr void pack_row(const std::uint8_t* pixels, Index width, float* values) {
    for (Index first = 0; first < width; first += kPixelsPerValue) {
      int bits = 0;
      for (Index x = first; x < width && x < first + kPixelsPerValue; ++x)
        bits |= pixels[x] << (x - first);
      values[first / kPixelsPerValue] = static_cast<float>(bits);
    }
  }

  constexpr bool at(Index y, Index x) const {
    const auto bits = static_cast<int>(values[y * row_values + x / kPixelsPerValue]);
    return (bits >> x % kPixelsPerValue & 1) != 0;
  }

  /// How much of a square, from this top left corner, is the object.
  constexpr float share_of_square(Index top, Index left, Index side) const {
    Index covered = 0;
    for (Index y = top; y < top + side; ++y) {
      for (Index x = left; x < left + side;) {
        const Index shift = x % kPixelsPerValue;
        const Index run = std::min(left + side - x, kPixelsPerValue - shift);
        const auto bits = static_cast<unsigned>(values[y * row_values + x / kPixelsPerValue]);
        for (unsigned rest = bits >> shift & ((1U << run) - 1); rest != 0; rest &= rest - 1)
          ++covered;
        x += run;
      }
    }
    return static_cast<float>(covered) / static_cast<float>(side * side);
  }

  const float* values = nullptr;
  Index row_values = 0;
};

}  // namespace lungo

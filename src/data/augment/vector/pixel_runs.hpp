// The loops that take most of a loader's time, in the CPU's widest vectors.
#pragma once

#include <cstdint>

#include <array>
#include "lungo/shape.hpp"

namespace lungo::augment {

/// In this order. Levels are kept from 0 to 255 after each.
struct Recolouring {
  float brightness = 0;
  float first_contrast = 1;
  float saturation = 1;
  float hue = 0;  ///< 180 is a full turn. As in the SSD fork, a hue that would fall below 0 is 0.
  float last_contrast = 1;
};

/// Of pixels that are blue, green and red.
void recolour(std::uint8_t* pixels, Index count, const Recolouring& change);

/// What `blend_columns` may read and write beyond the ends of its arrays.
constexpr int kSpareItems = 64;

/// Pixel i lies between the one at `row + offsets[i]` and the next, which has `shares[i]` 256ths of
/// it. Pixels have 1 or 3 channels.
void blend_columns(const std::uint8_t* row, const std::int32_t* offsets, const std::int32_t* shares,
                   int count, int channels, std::uint8_t* pixels);

/// A sample between two neighbours, with their weights in 2048ths.
struct Taps {
  std::int32_t first;
  std::int32_t next;
};

/// The same between two rows too, rounded as OpenCV's bilinear resize rounds.
void blend_four(std::array<const std::uint8_t*, 2> rows, Taps down, const std::int32_t* offsets,
                std::array<const std::int32_t*, 2> across, int count, int channels,
                std::uint8_t* pixels);

/// From three planes to `count` pixels, and back to planes that lie one after another.
void interleave(std::array<const std::uint8_t*, 3> planes, Index count, std::uint8_t* pixels);
void deinterleave(const std::uint8_t* pixels, Index count, std::uint8_t* planes);

}  // namespace lungo::augment

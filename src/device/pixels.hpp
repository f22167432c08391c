// Pictures reach a device as bytes, a quarter of their size as floats, and are normalised there.
#pragma once

#include <array>

#include "lungo/device.hpp"

namespace lungo {

/// How the bytes of a picture become (value - mean) * scale.
struct PixelCoding {
  static constexpr int kMostChannels = 4;

  /// Of each channel that the net gets.
  std::array<float, kMostChannels> means{};
  std::array<float, kMostChannels> scales{};
  bool reversed = false;     ///< The net's first channel is the picture's last.
  bool interleaved = false;  ///< A pixel's three channels lie together, and not in planes.
};

/// Each picture starts on a whole float. `extents`, unless null, are rows of three values that
/// start with its height and width, beyond which `y` gets zeros.
void normalize_pixels(Device& device, const PixelCoding& coding, const float* pictures,
                      const float* extents, const Tensor& y);

}  // namespace lungo

// How images of more than 8 bits become 8 bits, as a dataset and a model file record it.
#pragma once

#include <cmath>

namespace lungo {

/// The stored values that become 0 and 255. Those between fall into 256 equal steps, so that 0 to
/// 65535 gives the high byte, and those outside are clamped.
struct PixelRange {
  double black = 0;
  double white = 0;

  bool operator==(const PixelRange&) const = default;
  /// Whether images can be decoded by it. The range of a flat image's own values is not.
  bool is_usable() const { return black < white && std::isfinite(white - black); }
};

}  // namespace lungo

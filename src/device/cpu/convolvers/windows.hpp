// The windows of a sweep's pixels, as the rows of a matrix: by tap, and then by channel.
#pragma once

#include "device/cpu/convolvers/parts.hpp"

namespace lungo::cpu {

/// Steps through the pixels of a sweep.
struct Cursor {
  Cursor(const Sweep& of, Index pixel)
      : sweep(of),
        image(pixel / (of.down.count * of.across.count)),
        row(pixel / of.across.count % of.down.count),
        column(pixel % of.across.count) {}

  /// No further than to the start of the next row.
  void advance(Index pixels = 1) {
    column += pixels;
    if (column < sweep.across.count) return;
    column = 0;
    if (++row < sweep.down.count) return;
    row = 0;
    ++image;
  }

  const Sweep& sweep;
  Index image;
  Index row;
  Index column;
};

constexpr Index window_values(const Sweep& sweep) {
  return sweep.taps() * sweep.source_channels;
}

/// The source is then that matrix already.
bool windows_are_pixels(const Sweep& sweep);

/// It keeps the precision, and `row_step` counts floats. `to` needs room for a vector after the
/// last row.
void gather_windows(const Kernels& kernels, const Sweep& sweep, ConstValues source, Range pixels,
                    float* to, Index row_step);

}  // namespace lungo::cpu

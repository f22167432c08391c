// The windows of a pass's pixels, as the rows of a matrix: by tap, and then by channel.
#pragma once

#include "device/cpu/convolvers/parts.hpp"

namespace lungo::cpu {

/// Steps through the pixels of a pass.
struct Cursor {
  Cursor(const ConvolutionPass& of, Index pixel)
      : pass(of),
        image(pixel / (of.down.count * of.across.count)),
        row(pixel / of.across.count % of.down.count),
        column(pixel % of.across.count) {}

  /// No further than to the start of the next row.
  void advance(Index pixels = 1) {
    column += pixels;
    if (column < pass.across.count) return;
    column = 0;
    if (++row < pass.down.count) return;
    row = 0;
    ++image;
  }

  const ConvolutionPass& pass;
  Index image;
  Index row;
  Index column;
};

constexpr Index window_values(const ConvolutionPass& pass) {
  return pass.taps() * pass.source_channels;
}

constexpr Index kMostPixelsAtOnce = 192;

/// A block of windows and one of filters, each `depth` floats long, fit the second-level cache
/// together.
inline Blocks pixel_blocks(const ConvolutionPass& pass, Index depth) {
  return {pass.pixels(), std::clamp<Index>((1 << 15) / depth, 48, kMostPixelsAtOnce), kProductRows};
}
inline Blocks filter_blocks(const Kernels& kernels, const ConvolutionPass& pass, Index depth) {
  return {pass.result_channels, (1 << 16) / depth, kernels.panel};
}

/// Where the results of a block of pixels lie.
using Places = std::array<Index, kMostPixelsAtOnce>;
Places places_of(const ConvolutionPass& pass, Range pixels);

/// The source is then that matrix already.
bool windows_are_pixels(const ConvolutionPass& pass);

/// It keeps the precision, and `row_step` counts floats. `to` needs room for a vector after the
/// last row. Each byte of the padding is `zero`.
void gather_windows(const Kernels& kernels, const ConvolutionPass& pass, ConstValues source,
                    Range pixels, float* to, Index row_step, int zero = 0);

}  // namespace lungo::cpu

// The forms of Winograd's method for 3x3 filters, and how each cuts a pass into tiles.
#pragma once

#include "device/cpu/convolvers/parts.hpp"
#include "device/cpu/convolvers/point_terms.hpp"

namespace lungo::cpu {

struct WinogradForm {
  /// For a pass with a stride of 1 or 2.
  static const WinogradForm& of(const ConvolutionPass& pass);
  /// For `doubling_pass`.
  static const WinogradForm& doubling();

  Transforms Kernels::*transforms;
  PointTerms terms;
  Index window_side;
  Index tile_side;
  Index results_for_source = 1;  ///< Along an axis.
};

/// The input's gradient under a stride of 2 and a padding of 1, in one pass for all four phases.
ConvolutionPass doubling_pass(const Convolution& problem);

/// With a dilation of d, the pixels of a tile are d apart, and d tiles interleave along each axis.
class Tiling {
 public:
  Tiling(const ConvolutionPass& pass, const WinogradForm& form);

  Index count() const { return pass_.batch * down_ * across_; }
  Tile window(Index index) const;
  Tile tile(Index index) const;
  /// Roughly, the floats of the source that these tiles are the first to read.
  Range newly_read(Range tiles) const;

 private:
  struct Corner {
    Index image;
    Index row;
    Index column;
  };

  Index tiles_along(const Course& course) const;
  Corner corner(Index index) const;
  Corner source_corner(Index index) const;

  ConvolutionPass pass_;
  const WinogradForm& form_;
  Index down_;
  Index across_;
};

}  // namespace lungo::cpu

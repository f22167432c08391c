// Packs filters from Caffe's order into the panels of a product.
#pragma once

#include "device/cpu/convolvers/parts.hpp"

namespace lungo::cpu {

/// A panel has a column for each of some result channels, and a row for each tap that the pass
/// uses, in its order, and each of `channels` source channels.
class FilterPacker {
 public:
  FilterPacker(const Kernels& kernels, const ConvolutionPass& pass, Index channels);

  /// With fewer `sources` than `channels`, the rows of the others are left as they are.
  void pack(const float* w, Range sources, Range results, float* panel) const;
  /// What it reads for these results, or nothing if that does not lie in one piece.
  std::span<const float> source_of(const float* w, Range results) const;

 private:
  void pick_taps(const float* filters, Index count, float* to) const;

  const Kernels& kernels_;
  ConvolutionPass pass_;
  Index tap_step_;
  std::vector<Index> places_;  // Of the values that follow each other in the filters.
};

/// Replaces each whole panel's worth of filters by their forward panel, of all source channels.
void pack_in_place(const Kernels& kernels, const Tensor& filters);

}  // namespace lungo::cpu

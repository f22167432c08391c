// How the values in a convolution's windows go together, which tells how one weight can make up
// for the rounding of another.
#pragma once

#include <vector>

#include "lungo/device.hpp"

namespace lungo::quantize {

class Correlations {
 public:
  /// Among a stretch of a filter's weights, in Caffe's order. Those between stretches are ignored.
  struct Block {
    Index first = 0;
    Index size = 0;
    std::vector<float> matrix;
  };

  Correlations(const Shape& filters, const Shape& dilation);

  /// Takes some of its windows, at places that depend only on how many were taken before.
  void add(Device& cpu, const Tensor& x);
  bool is_empty() const { return windows_ == 0; }

  /// Each matrix is the lower triangle L, where L L' is in proportion to the covariances of a
  /// window's values.
  std::vector<Block> factored() const;
  /// Of the values that meet this weight.
  double mean_at(Index weight) const { return totals_[weight] / static_cast<double>(windows_); }

 private:
  void copy_window(const Tensor& x, Index pixel, const Block& block, float* to) const;

  Shape kernel_;
  Shape dilation_;
  std::vector<Block> sums_;  // Of products.
  std::vector<double> totals_;
  Index windows_ = 0;
};

}  // namespace lungo::quantize

// The values that a layer reads, and the bytes that suit them.
#pragma once

#include <vector>

#include "device/int8.hpp"

namespace lungo::quantize {

class Histogram {
 public:
  Histogram();

  /// Of float32 on the host.
  void add(const Tensor& x);

  bool is_finite() const;
  /// The one with the least squared error, which may clip rare values to round the others finer.
  Quantization best_quantization() const;

 private:
  std::vector<Index> counts_;  // By the upper bits of a float, so that no range is needed first.
};

/// Calls `take(values)` for each stretch between a tensor's gaps.
template <typename Take>
void for_each_stretch(const Tensor& x, const Take& take) {
  const Index length = x.gap > 0 ? x.shape[1] : x.count();
  for (Index done = 0, at = 0; done < x.count(); done += length, at += length + x.gap)
    take(std::span<const float>(x.data + at, length));
}

}  // namespace lungo::quantize

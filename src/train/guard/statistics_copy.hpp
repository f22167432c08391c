// BatchNorm's running statistics change in the forward pass. This remembers what they were.
#pragma once

#include "graph/weights.hpp"

namespace lungo {

class StatisticsCopy {
 public:
  StatisticsCopy(Backend& device, const Weights& weights) : device_(device), weights_(weights) {}

  Index floats() const { return weights_.statistic_floats(); }
  void allocate() { copy_ = device_.allocate(floats(), "a copy of BatchNorm's statistics"); }

  void take();
  void put_back();
  /// `condition` lies on the device, and holds unless it is 0.
  void put_back_if(const float* condition);
  /// Gives every worker the mean of their changes since `take`.
  void average_over_workers();

 private:
  Backend& device_;
  const Weights& weights_;
  Memory copy_;
};

}  // namespace lungo

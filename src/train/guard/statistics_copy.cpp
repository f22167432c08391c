#include "train/guard/statistics_copy.hpp"

#include "device/elementwise.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void copy_if(Index i, const float* condition, const float* from, float* to) {
  if (*condition != 0) to[i] = from[i];
}

}  // namespace

void StatisticsCopy::take() {
  if (floats() > 0) device_.copy(weights_.statistics().data, copy_.get(), floats());
}

void StatisticsCopy::put_back() {
  if (floats() > 0) device_.copy(copy_.get(), weights_.statistics().data, floats());
}

void StatisticsCopy::put_back_if(const float* condition) {
  parallel_for<copy_if>(device_, floats(), condition, static_cast<const float*>(copy_.get()),
                        weights_.statistics().data);
}

// A mean of the values themselves would round those that are frozen.
void StatisticsCopy::average_over_workers() {
  const auto workers = static_cast<float>(device_.process_group().workers());
  if (workers == 1 || floats() == 0) return;
  float* values = weights_.statistics().data;
  combine(device_, floats(), 1, values, -1, copy_.get(), values);
  device_.all_reduce(values, floats());
  combine(device_, floats(), 1 / workers, values, 1, copy_.get(), values);
}

}  // namespace lungo

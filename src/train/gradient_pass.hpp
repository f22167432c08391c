// Forward and backward over the batches of one step, however they are divided.
#pragma once

#include "runtime/model.hpp"
#include "train/guard/statistics_copy.hpp"

namespace lungo {

/// Workers exchange this many values at a time.
constexpr Index kBucketFloats = Index{2} << 20;

class GradientPass {
 public:
  /// For the first net of an allocated model.
  GradientPass(Model& model, int batches);

  /// Adds to the weights' gradients, and the batches' mean loss to `loss`, which lies on the
  /// device. Both are then those of the whole process group.
  void run(float* loss);
  /// The same without a loss, and with each worker's gradients left as its own.
  void run_apart();

 private:
  void run_batches(float* loss, bool sums_gradients);
  void run_divided_batch(float* loss, bool sums_gradients);
  void backward_and_sum();

  Net& net_;
  Backend& device_;
  const Weights& weights_;
  int batches_;
  std::vector<int> last_writers_;  // For each bucket, the node whose backward step completes it.
  StatisticsCopy statistics_;
  Memory totals_;
  Memory unread_loss_;
};

}  // namespace lungo

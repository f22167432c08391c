// Keeps a step that is not finite from changing anything. It decides on the device, so that a GPU
// never waits for the host to look.
#pragma once

#include <array>

#include "device/alignment.hpp"
#include "train/guard/statistics_copy.hpp"

namespace lungo {

class StepGuard {
 public:
  /// It remembers its verdicts on this many steps.
  static constexpr int kRemembered = 100;

  /// After `skip_limit` skipped steps in a row, it skips all that follow.
  StepGuard(Backend& device, const Weights& weights, int skip_limit);

  int skip_limit() const { return skip_limit_; }
  Index floats() const;
  void allocate();

  /// Before the forward pass.
  void begin_step() { statistics_.take(); }
  /// After the backward pass. It puts the statistics back if the step is to be skipped.
  void judge(int iteration, const float* loss);
  /// In place of that, to undo the passes in any case.
  void cancel_step();

  // On the device, and of the latest step: 1 if it is to be skipped, and the L2 norm.
  const float* skipped() const { return &state()->skipped; }
  const float* gradient_length() const { return &state()->gradient_length; }

  // These wait for the device.
  std::vector<bool> skipped_from(int first_iteration, int steps) const;
  /// Of all the weights, trained or not.
  bool weights_are_finite() const;

  struct State {
    std::array<float, kAlignmentFloats> sums;
    std::array<float, kRemembered> verdicts;
    float in_a_row;
    float skipped;
    float gradient_length;
  };

 private:
  State* state() const { return reinterpret_cast<State*>(state_.get()); }
  template <auto Term>
  void add_to_sums(Index count, const float* values) const;

  Backend& device_;
  const Weights& weights_;
  int skip_limit_;
  StatisticsCopy statistics_;
  Memory state_;
  Memory scratch_;
};

}  // namespace lungo

#include "train/guard/step_guard.hpp"

#include <algorithm>
#include <cmath>

#include "lungo/channels.hpp"

namespace lungo {
namespace {

constexpr Index kStateFloats = sizeof(StepGuard::State) / sizeof(float);

// Weights are aligned, and sums side by side are vectorised.
ChannelView in_lanes(Index count) {
  return {count / kAlignmentFloats, kAlignmentFloats, 1};
}

LUNGO_KERNEL Pair square(float x) {
  return {x * x, 0};
}

// NaN for a value that is not finite, and else 0, so that the sum cannot overflow.
LUNGO_KERNEL Pair times_zero(float x) {
  return {x * 0, 0};
}

LUNGO_KERNEL void decide(Index /*i*/, StepGuard::State* state, const float* loss, int slot,
                         float limit) {
  double squares = 0;
  for (Index lane = 0; lane < kAlignmentFloats; ++lane) squares += state->sums[lane];
  const bool passes = squares * 0 == 0 && *loss * 0 == 0 && state->in_a_row < limit;
  state->gradient_length = static_cast<float>(std::sqrt(squares));
  state->in_a_row = passes ? 0 : state->in_a_row + 1;
  state->verdicts[slot] = state->skipped = passes ? 0 : 1;
}

}  // namespace

StepGuard::StepGuard(Backend& device, const Weights& weights, int skip_limit)
    : device_(device), weights_(weights), skip_limit_(skip_limit), statistics_(device, weights) {}

Index StepGuard::floats() const {
  return statistics_.floats() + sum_scratch_floats(device_, in_lanes(weights_.floats()));
}

void StepGuard::allocate() {
  statistics_.allocate();
  statistics_.take();
  scratch_ = device_.allocate(floats() - statistics_.floats(), "the solver");
  state_ = device_.allocate(kStateFloats, "the solver");
  device_.zero(state_.get(), kStateFloats);
}

template <auto Term>
void StepGuard::add_to_sums(Index count, const float* values) const {
  if (count == 0) return;
  sum_channels<Term>(device_, in_lanes(count), AddSumsTo{state_.get()}, {scratch_.get()},
                     in_packets(reads(values)));
}

void StepGuard::judge(int iteration, const float* loss) {
  statistics_.average_over_workers();
  device_.zero(state_.get(), kAlignmentFloats);
  add_to_sums<square>(weights_.trained_floats(), weights_.gradients());
  add_to_sums<times_zero>(weights_.statistic_floats(), weights_.statistics().data);
  parallel_for<decide>(device_, 1, state(), loss, iteration % kRemembered,
                       static_cast<float>(skip_limit_));
  statistics_.put_back_if(skipped());
}

void StepGuard::cancel_step() {
  statistics_.put_back();
  device_.zero(weights_.gradients(), weights_.trained_floats());
}

std::vector<bool> StepGuard::skipped_from(int first_iteration, int steps) const {
  const std::vector<float> verdicts = device_.to_host(state()->verdicts.data(), kRemembered);
  std::vector<bool> skipped(steps);
  for (int step = 0; step < steps; ++step)
    skipped[step] = verdicts[(first_iteration + step) % kRemembered] != 0;
  return skipped;
}

bool StepGuard::weights_are_finite() const {
  device_.zero(state_.get(), kAlignmentFloats);
  add_to_sums<times_zero>(weights_.floats(), weights_.values());
  return std::ranges::count(device_.to_host(state_.get(), kAlignmentFloats), 0) == kAlignmentFloats;
}

}  // namespace lungo

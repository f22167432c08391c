#include "train/ema.hpp"

#include <fmt/core.h>

#include "device/elementwise.hpp"

namespace lungo {

WeightAverage::WeightAverage(const Params& solver, Backend& device, const Weights& weights)
    : device_(device), weights_(weights), decay_(solver.get<float>("average_decay")) {
  if (decay_ >= 0 && decay_ < 1) return;
  throw Error(solver.where("average_decay"), fmt::format("`average_decay` cannot be {}", decay_),
              "give a number just below 1, such as 0.999");
}

void WeightAverage::allocate() {
  if (!is_kept()) return;
  average_ = device_.allocate(weights_.floats(), "the average of the weights");
  own_ = device_.allocate(weights_.floats(), "the average of the weights");
  device_.zero(own_.get(), weights_.floats());  // Or the process would grow at its first test.
}

void WeightAverage::restart() {
  if (is_kept()) device_.copy(weights_.values(), average_.get(), weights_.floats());
  started_ = is_kept();
}

// Early on it forgets faster, so that the first weights do not linger.
void WeightAverage::follow(int iteration) {
  if (!started_) return restart();
  const auto steps = static_cast<float>(iteration);
  const float decay = std::min(decay_, steps / (steps + 9));
  combine(device_, weights_.floats(), decay, average_.get(), 1 - decay, weights_.values(),
          average_.get());
}

void WeightAverage::stand_in(const std::function<void()>& work) {
  if (!started_) return work();
  const auto put = [&](const Memory& values) {
    device_.copy(values.get(), weights_.values(), weights_.floats());
  };
  device_.copy(weights_.values(), own_.get(), weights_.floats());
  put(average_);
  try {
    work();
  } catch (...) {
    put(own_);
    throw;
  }
  put(own_);
}

}  // namespace lungo

#include "train/ema.hpp"

#include <fmt/core.h>

#include "device/elementwise.hpp"

namespace lungo {

Ema::Ema(const Params& solver, Backend& device, const Weights& weights)
    : device_(device), weights_(weights), decay_(solver.get<float>("average_decay")) {
  if (decay_ >= 0 && decay_ < 1) return;
  throw Error(solver.where("average_decay"), fmt::format("`average_decay` cannot be {}", decay_),
              "give a number just below 1, such as 0.999");
}

void Ema::allocate() {
  if (!is_kept()) return;
  ema_ = device_.allocate(weights_.floats(), "the EMA of the weights");
  own_ = device_.allocate(weights_.floats(), "the EMA of the weights");
  device_.zero(own_.get(), weights_.floats());  // Or the process would grow at its first test.
}

void Ema::restart() {
  if (is_kept()) device_.copy(weights_.values(), ema_.get(), weights_.floats());
  started_ = is_kept();
}

// Early on it forgets faster, so that the first weights do not linger.
void Ema::follow(int iteration) {
  if (!started_) return restart();
  const auto steps = static_cast<float>(iteration);
  const float decay = std::min(decay_, steps / (steps + 9));
  combine(device_, weights_.floats(), decay, ema_.get(), 1 - decay, weights_.values(), ema_.get());
}

void Ema::stand_in(const std::function<void()>& work) {
  if (!started_) return work();
  const auto put = [&](const Memory& values) {
    device_.copy(values.get(), weights_.values(), weights_.floats());
  };
  device_.copy(weights_.values(), own_.get(), weights_.floats());
  put(ema_);
  try {
    work();
  } catch (...) {
    put(own_);
    throw;
  }
  put(own_);
}

}  // namespace lungo

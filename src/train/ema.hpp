// A solver's `average_decay`: an exponential moving average (EMA) of the weights, which tests use
// in their place.
#pragma once

#include <functional>

#include "graph/weights.hpp"

namespace lungo {

/// Without `average_decay`, it holds nothing and changes nothing.
class Ema {
 public:
  Ema(const Params& solver, Backend& device, const Weights& weights);

  bool is_kept() const { return decay_ > 0; }
  Index floats() const { return is_kept() ? 2 * weights_.floats() : 0; }
  void allocate();

  /// Makes it the weights as they are.
  void restart();
  /// After the update of this iteration.
  void follow(int iteration);
  /// The model has the EMA for its weights while `work` runs.
  void stand_in(const std::function<void()>& work);

 private:
  Backend& device_;
  const Weights& weights_;
  float decay_;
  Memory ema_;
  Memory own_;
  bool started_ = false;
};

}  // namespace lungo

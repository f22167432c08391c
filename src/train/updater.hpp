// Applies a solver's update rule to all of a model's weights, and keeps the rule's history.
#pragma once

#include "solvers/update_rule.hpp"
#include "train/guard/step_guard.hpp"

namespace lungo {

class Updater {
 public:
  /// Checks the solver's settings. It allocates nothing.
  Updater(const Params& solver, Backend& device, const Weights& weights);

  Index floats() const;
  void allocate();

  /// Clips the gradients, divides them by `iter_size`, adds the decay, updates, and zeroes them.
  /// If the guard has ruled the step out, it only zeroes them.
  void apply(int iteration, float learning_rate, const StepGuard& guard);

  int histories() const { return rule_->histories(); }
  /// False for a weight that is not trained, and before `allocate`.
  Tensor history(int which, WeightId id) const;

 private:
  Backend& device_;
  const Weights& weights_;
  std::unique_ptr<UpdateRule> rule_;
  float longest_gradient_;
  float batch_share_;
  Update update_;

  Memory history_;
  Memory multipliers_;
  Memory gradient_factor_;
};

/// A solver field that must be `least` or more.
int count_in(const Params& solver, const char* field, int least);

}  // namespace lungo

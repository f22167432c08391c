// Makes an UpdateRule of a formula for one value. The formula is a plain struct:
//
//   static constexpr int kHistories;
//   explicit Formula(const Params& solver);
//   LUNGO_KERNEL float change(const WeightStep&) const;  // What to subtract from the weight.
//   void prepare(int iteration);                         // Optional.
#pragma once

#include "lungo/parallel.hpp"
#include "solvers/update_rule.hpp"

namespace lungo {

/// One value's view of an update.
struct WeightStep {
  float loss_gradient;
  float decay_gradient;
  float learning_rate;
  float* first;  ///< The value's history.
  float* second;

  constexpr float gradient() const { return loss_gradient + decay_gradient; }
};

template <typename Formula>
LUNGO_KERNEL void update_value(Index block, Index at, const Update& update,
                               const Formula& formula) {
  const Index i = block * Update::kBlock + at;
  const float weight = update.weights[i];
  const float sign = (weight > 0 ? 1.0F : 0.0F) - (weight < 0 ? 1.0F : 0.0F);
  const WeightStep step{
      *update.gradient_factor * update.gradients[i],
      update.multipliers[2 * block + 1] * (update.l2_decay * weight + update.l1_decay * sign),
      update.multipliers[2 * block] * update.learning_rate, update.history[0] + i,
      Formula::kHistories > 1 ? update.history[1] + i : nullptr};
  update.weights[i] = weight - formula.change(step);
  update.gradients[i] = 0;
}

template <typename Formula>
LUNGO_KERNEL void update_unless_skipped(Index block, Index at, const Update& update,
                                        const Formula& formula) {
  if (*update.skipped == 0) return update_value(block, at, update, formula);
  update.gradients[block * Update::kBlock + at] = 0;
}

template <typename Formula>
class FormulaRule : public UpdateRule {
 public:
  explicit FormulaRule(const Params& solver) : formula_(solver) {}

  int histories() const override { return Formula::kHistories; }

  void apply(Device& device, const Update& update) const override {
    Formula formula = formula_;
    if constexpr (requires { formula.prepare(0); }) formula.prepare(update.iteration);
    const Grid grid{update.blocks, Update::kBlock};
    // The CPU looks once, because a branch in the loop would keep it from being vectorised.
    if (update.skipped != nullptr && (device.is_gpu() || *update.skipped != 0)) {
      parallel_for<update_unless_skipped<Formula>>(device, grid, update, formula);
    } else {
      parallel_for<update_value<Formula>>(device, grid, update, formula);
    }
  }

  static std::unique_ptr<UpdateRule> make(const Params& solver) {
    return std::make_unique<FormulaRule>(solver);
  }

 private:
  Formula formula_;
};

/// A rule's file defines one of these at namespace scope.
template <typename Formula>
struct RegisterUpdateRule {
  explicit RegisterUpdateRule(const char* type) {
    update_rules()[type] = FormulaRule<Formula>::make;
  }
};

}  // namespace lungo

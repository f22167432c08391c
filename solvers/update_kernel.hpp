// Makes an UpdateRule of a formula for one value. The formula is a plain struct:
//
//   static constexpr int kHistories;
//   explicit Formula(const Params& solver);
//   LUNGO_KERNEL float change(const WeightStep&) const;  // What to subtract from the weight.
//   void prepare(int iteration);                         // Optional.
#pragma once

#include "lungo/channels.hpp"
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

// The CPU has looked at `skipped` beforehand: a branch would keep its loop from being vectorised.
template <typename Formula, typename... History>
LUNGO_KERNEL void update_value(Index block, const Update& update, const Formula& formula,
                               float& weight, float& gradient, History&... history) {
  const float loss_gradient = *update.gradient_factor * gradient;
  gradient = 0;
#ifdef __CUDA_ARCH__
  if (update.skipped != nullptr && *update.skipped != 0) return;
#endif
  const float sign = (weight > 0 ? 1.0F : 0.0F) - (weight < 0 ? 1.0F : 0.0F);
  const std::array<float*, 2> histories{&history...};
  const WeightStep step{
      loss_gradient,
      update.multipliers[2 * block + 1] * (update.l2_decay * weight + update.l1_decay * sign),
      update.multipliers[2 * block] * update.learning_rate, histories[0], histories[1]};
  weight -= formula.change(step);
}

template <typename Formula>
class FormulaRule : public UpdateRule {
 public:
  explicit FormulaRule(const Params& solver) : formula_(solver) {}

  int histories() const override { return Formula::kHistories; }

  void apply(Device& device, const Update& update) const override {
    Formula formula = formula_;
    if constexpr (requires { formula.prepare(0); }) formula.prepare(update.iteration);
    if (!device.is_gpu() && update.skipped != nullptr && *update.skipped != 0)
      return device.zero(update.gradients, update.blocks * Update::kBlock);
    const ChannelView blocks{update.blocks, Update::kBlock, 1};
    if constexpr (Formula::kHistories == 1) {
      parallel_for<update_value<Formula, float>>(
          device, blocks, Position(), update, formula, in_packets(updates(update.weights)),
          updates(update.gradients), updates(update.history[0]));
    } else {
      parallel_for<update_value<Formula, float, float>>(
          device, blocks, Position(), update, formula, in_packets(updates(update.weights)),
          updates(update.gradients), updates(update.history[0]), updates(update.history[1]));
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

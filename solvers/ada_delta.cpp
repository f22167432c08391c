#include <cmath>

#include "solvers/update_kernel.hpp"

namespace lungo {
namespace {

// The histories are the mean squares of the gradient and of the move.
struct AdaDelta {
  static constexpr int kHistories = 2;

  explicit AdaDelta(const Params& solver)
      : decay(fraction_in(solver, "momentum")), delta(amount_in(solver, "delta")) {}

  LUNGO_KERNEL float change(const WeightStep& step) const {
    const float gradient = step.gradient();
    const float gradients = *step.first = decay * *step.first + (1 - decay) * gradient * gradient;
    const float move = gradient * std::sqrt((*step.second + delta) / (gradients + delta));
    *step.second = decay * *step.second + (1 - decay) * move * move;
    return step.learning_rate * move;
  }

  float decay;
  float delta;
};

const RegisterUpdateRule<AdaDelta> kAdaDelta("AdaDelta");

}  // namespace
}  // namespace lungo

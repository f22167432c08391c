#include <cmath>

#include "solvers/update_kernel.hpp"

namespace lungo {
namespace {

struct RmsProp {
  static constexpr int kHistories = 1;

  explicit RmsProp(const Params& solver)
      : decay(fraction_in(solver, "rms_decay")), delta(amount_in(solver, "delta")) {
    refuse_momentum(solver);
  }

  LUNGO_KERNEL float change(const WeightStep& step) const {
    const float gradient = step.gradient();
    const float mean_square = *step.first = decay * *step.first + (1 - decay) * gradient * gradient;
    return step.learning_rate * gradient / (std::sqrt(mean_square) + delta);
  }

  float decay;
  float delta;
};

const RegisterUpdateRule<RmsProp> kRmsProp("RMSProp");

}  // namespace
}  // namespace lungo

#include <cmath>

#include "solvers/update_kernel.hpp"

namespace lungo {
namespace {

struct AdaGrad {
  static constexpr int kHistories = 1;

  explicit AdaGrad(const Params& solver) : delta(amount_in(solver, "delta")) {
    refuse_momentum(solver);
  }

  LUNGO_KERNEL float change(const WeightStep& step) const {
    const float gradient = step.gradient();
    const float squares = *step.first += gradient * gradient;
    return step.learning_rate * gradient / (std::sqrt(squares) + delta);
  }

  float delta;
};

const RegisterUpdateRule<AdaGrad> kAdaGrad("AdaGrad");

}  // namespace
}  // namespace lungo

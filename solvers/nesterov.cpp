#include "solvers/update_kernel.hpp"

namespace lungo {
namespace {

struct Nesterov {
  static constexpr int kHistories = 1;

  explicit Nesterov(const Params& solver) : momentum(fraction_in(solver, "momentum")) {}

  LUNGO_KERNEL float change(const WeightStep& step) const {
    const float push = step.learning_rate * step.gradient();
    const float velocity = *step.first = momentum * *step.first + push;
    return momentum * velocity + push;
  }

  float momentum;
};

const RegisterUpdateRule<Nesterov> kNesterov("Nesterov");

}  // namespace
}  // namespace lungo

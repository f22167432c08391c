#include "solvers/moments.hpp"

namespace lungo {
namespace {

// PyTorch's form: the decay bypasses the moments, and `delta` is added to the unbiased root.
struct AdamW : Moments {
  explicit AdamW(const Params& solver) : Moments(solver) {
    if (!solver.has("momentum")) beta1 = 0.9F;
  }

  LUNGO_KERNEL float change(const WeightStep& step) const {
    return step.learning_rate *
           (direction(step.loss_gradient, step, delta * root_bias) + step.decay_gradient);
  }
};

const RegisterUpdateRule<AdamW> kAdamW("AdamW");

}  // namespace
}  // namespace lungo

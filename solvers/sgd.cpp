#include "solvers/update_kernel.hpp"

namespace lungo {
namespace {

// The learning rate is inside the velocity, as in Caffe, so a change of learning rate takes effect
// gradually.
struct Sgd {
  static constexpr int kHistories = 1;

  explicit Sgd(const Params& solver) : momentum(fraction_in(solver, "momentum")) {}

  LUNGO_KERNEL float change(const WeightStep& step) const {
    return *step.first = momentum * *step.first + step.learning_rate * step.gradient();
  }

  float momentum;
};

const RegisterUpdateRule<Sgd> kSgd("SGD");

}  // namespace
}  // namespace lungo

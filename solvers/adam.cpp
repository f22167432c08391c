#include "solvers/moments.hpp"

namespace lungo {
namespace {

// Caffe's form, which adds `delta` to the root before that is unbiased.
struct Adam : Moments {
  using Moments::Moments;

  LUNGO_KERNEL float change(const WeightStep& step) const {
    return step.learning_rate * direction(step.gradient(), step, delta);
  }
};

const RegisterUpdateRule<Adam> kAdam("Adam");

}  // namespace
}  // namespace lungo

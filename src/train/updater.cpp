#include "train/updater.hpp"

#include <fmt/core.h>

#include "device/elementwise.hpp"

namespace lungo {
namespace {

// As in Caffe, the limit applies to the sum over `iter_size` batches, not to their mean.
LUNGO_KERNEL void clip(Index /*i*/, const float* length, float longest, float batch_share,
                       float* factor) {
  *factor = batch_share * (*length > longest ? longest / *length : 1);
}

}  // namespace

int count_in(const Params& solver, const char* field, int least) {
  const int value = solver.get<int>(field);
  if (value >= least) return value;
  throw Error(solver.where(field), fmt::format("`{}` is {}", field, value),
              fmt::format("make it {} or more", least));
}

Updater::Updater(const Params& solver, Backend& device, const Weights& weights)
    : device_(device),
      weights_(weights),
      rule_(make_update_rule(solver)),
      longest_gradient_(solver.get<float>("clip_gradients")),
      batch_share_(1 / static_cast<float>(count_in(solver, "iter_size", 1))) {
  const auto norm = solver.get<std::string>("regularization_type");
  if (norm != "L1" && norm != "L2") {
    throw Error(solver.where("regularization_type"),
                fmt::format("there is no `regularization_type` called `{}`", norm),
                "use `L1` or `L2`");
  }
  (norm == "L1" ? update_.l1_decay : update_.l2_decay) = amount_in(solver, "weight_decay");
}

Index Updater::floats() const {
  const Index trained = weights_.trained_floats();
  return histories() * trained + 2 * trained / Update::kBlock;
}

void Updater::allocate() {
  const Index trained = weights_.trained_floats();
  history_ = device_.allocate(histories() * trained, "the solver's history");
  device_.zero(history_.get(), histories() * trained);

  std::vector<float> multipliers(2 * trained / Update::kBlock);
  for (WeightId id = 0; id < weights_.size(); ++id) {
    const Weight& weight = weights_[id];
    for (Index at = 0; weight.trained && at < weight.shape().count(); at += Update::kBlock) {
      const Index block = (weight.offset + at) / Update::kBlock;
      multipliers[2 * block] = weight.lr_mult;
      multipliers[2 * block + 1] = weight.decay_mult;
    }
  }
  multipliers_ = device_.allocate(std::ssize(multipliers), "the solver's multipliers");
  device_.write(multipliers, multipliers_.get());

  gradient_factor_ = device_.allocate(1, "the solver");
  fill(device_, 1, batch_share_, gradient_factor_.get());

  update_.blocks = trained / Update::kBlock;
  update_.weights = weights_.values();
  update_.gradients = weights_.gradients();
  for (int which = 0; which < histories(); ++which) {
    update_.history.at(which) = history_.get() + which * trained;
  }
  update_.multipliers = multipliers_.get();
  update_.gradient_factor = gradient_factor_.get();
}

void Updater::apply(int iteration, float learning_rate, const StepGuard& guard) {
  if (longest_gradient_ >= 0) {
    parallel_for<clip>(device_, 1, guard.gradient_length(), longest_gradient_, batch_share_,
                       gradient_factor_.get());
  }
  update_.skipped = guard.skipped();
  update_.iteration = iteration;
  update_.learning_rate = learning_rate;
  rule_->apply(device_, update_);
}

Tensor Updater::history(int which, WeightId id) const {
  const Weight& weight = weights_[id];
  return {weight.trained && history_ ? update_.history.at(which) + weight.offset : nullptr,
          weight.shape()};
}

}  // namespace lungo

#include "layers/loss/class_labels.hpp"
#include "layers/loss/loss_divisor.hpp"

namespace lungo {
namespace {

// Caffe cuts off any fraction.
LUNGO_KERNEL bool counts(float target, IgnoredLabel ignored) {
  return !ignored.matches(std::trunc(target));
}

LUNGO_KERNEL void binary_cross_entropy(Index sample, Index at, Index size, const float* x,
                                       const float* targets, IgnoredLabel ignored,
                                       LossDivisor divisor, Terms terms) {
  const Index i = sample * size + at;
  const bool valid = counts(targets[i], ignored);
  // Adding the small part last keeps it when the score is large and right.
  const float linear = x[i] * ((x[i] > 0 ? 1.0F : 0.0F) - targets[i]);
  terms.values[i] = valid ? linear + softplus(-std::abs(x[i])) : 0;
  terms.counts[i] = divisor.count(valid, at == 0);
}

LUNGO_KERNEL void binary_cross_entropy_backward(Index i, const float* x, const float* targets,
                                                IgnoredLabel ignored, const float* term_gradient,
                                                float* dx) {
  dx[i] = counts(targets[i], ignored) ? *term_gradient * (sigmoid(x[i]) - targets[i]) : 0;
}

class SigmoidCrossEntropyLoss : public Layer {
 public:
  explicit SigmoidCrossEntropyLoss(const LayerSpec& spec)
      : ignored_(spec.params.child("loss_param")),
        divisor_(spec.params.child("loss_param"), LossDivisor::Kind::kBatchSize) {}

  void declare(Declaration& d) const override {
    d.require_rank(1);
    const Shape& scores = d.inputs[0];
    const Shape& targets = d.inputs[1];
    if (targets.rank() == 0 || targets[0] != scores[0] || targets.count() != scores.count()) {
      throw Error(fmt::format("it cannot compare scores of shape {} with targets of shape {}",
                              scores.str(), targets.str()),
                  "give one target, from 0 to 1, for each score");
    }
    d.loss_output(scores.count());
    d.inputs_without_gradient = {1};
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const Shape& shape = c.inputs[0].shape;
    parallel_for<binary_cross_entropy>(c.device, Grid{shape[0], shape.count(1)}, shape.count(1),
                                       c.inputs[0].data, c.inputs[1].data, ignored_, divisor_,
                                       c.terms);
  }

  void backward(const Context& c) const override {
    parallel_for<binary_cross_entropy_backward>(c.device, c.inputs[0].count(), c.inputs[0].data,
                                                c.inputs[1].data, ignored_, c.term_gradient,
                                                c.input_gradients[0].data);
  }

 private:
  IgnoredLabel ignored_;
  LossDivisor divisor_;
};

const RegisterLayer<SigmoidCrossEntropyLoss> kSigmoidCrossEntropyLoss(
    {.name = "SigmoidCrossEntropyLoss",
     .summary = "The cross-entropy of each score's sigmoid and a target from 0 to 1.",
     .inputs = {2},
     .outputs = {0, 1},
     .options = {"loss_param"},
     .cases = [](Cases& c) {
       c.add("soft", "", {normal({3, 2, 2, 2}), positive({3, 8})});
       c.add("valid", "ignore_label: -1 normalization: VALID",
             {normal({3, 7}), labels({3, 7}, 2, -1)});
       c.add("full", "ignore_label: 255 normalization: FULL",
             {normal({3, 7}), labels({3, 7}, 2, 255)});
       c.add_layer("normalize", "loss_param { normalize: true } loss_weight: 3",
                   {normal({3, 7}), labels({3, 7}, 2)});
     }});

}  // namespace
}  // namespace lungo

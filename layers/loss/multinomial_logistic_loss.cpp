#include <cmath>

#include "layers/loss/class_labels.hpp"

namespace lungo {
namespace {

// Caffe's limit, which keeps the loss finite.
constexpr float floored(float probability) {
  return std::max(probability, 1e-20F);
}

LUNGO_KERNEL void surprise(Index sample, Index classes, const float* probabilities,
                           const float* labels, Terms terms) {
  const Index label = IgnoredLabel().class_of(labels[sample], classes);
  terms.values[sample] =
      label < 0 ? 0 : -std::log(floored(probabilities[sample * classes + label]));
  terms.counts[sample] = 1;
}

LUNGO_KERNEL void surprise_backward(Index sample, Index c, Index classes,
                                    const float* probabilities, const float* labels,
                                    const float* term_gradient, float* dx) {
  const Index i = sample * classes + c;
  const bool is_label = IgnoredLabel().class_of(labels[sample], classes) == c;
  dx[i] = is_label ? -*term_gradient / floored(probabilities[i]) : 0;
}

class MultinomialLogisticLoss : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.require_rank(1);
    declare_labels(d, classes_of_samples(d.inputs[0]), {});
    d.loss_output(d.inputs[0][0]);
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const ChannelView view = classes_of_samples(c.inputs[0].shape);
    parallel_for<surprise>(c.device, view.outer, view.channels, c.inputs[0].data, c.inputs[1].data,
                           c.terms);
  }

  void backward(const Context& c) const override {
    const ChannelView view = classes_of_samples(c.inputs[0].shape);
    parallel_for<surprise_backward>(c.device, Grid{view.outer, view.channels}, view.channels,
                                    c.inputs[0].data, c.inputs[1].data, c.term_gradient,
                                    c.input_gradients[0].data);
  }
};

const RegisterLayer<MultinomialLogisticLoss> kMultinomialLogisticLoss(
    {.name = "MultinomialLogisticLoss",
     .summary = "The cross-entropy of probabilities and class numbers.",
     .inputs = {2},
     .outputs = {0, 1},
     .cases = [](Cases& c) {
       c.add("rows", "", {positive({5, 7}), labels({5}, 7)});
     }});

}  // namespace
}  // namespace lungo

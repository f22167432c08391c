#include "layers/activation/softmax.hpp"
#include "layers/loss/class_labels.hpp"
#include "layers/loss/loss_divisor.hpp"

namespace lungo {
namespace {

// From the scores rather than the probability, which would underflow for a confident mistake.
LUNGO_KERNEL void cross_entropy(Index position, ChannelView view, const float* x,
                                const float* labels, IgnoredLabel ignored, LossDivisor divisor,
                                float smoothing, float* probabilities, Terms terms) {
  const float log_divisor = softmax_at(position, view, x, probabilities);
  const Index label = ignored.class_of(labels[position], view.channels);
  float expected = label < 0 ? 0 : x[view.index(position, label)];
  if (smoothing > 0) {
    float sum = 0;
    for (Index c = 0; c < view.channels; ++c) sum += x[view.index(position, c)];
    expected += smoothing * (sum / static_cast<float>(view.channels) - expected);
  }
  terms.values[position] = label < 0 ? 0 : log_divisor - expected;
  terms.counts[position] = divisor.count(label >= 0, position % view.inner == 0);
}

LUNGO_KERNEL void cross_entropy_backward(Index position, Index c, ChannelView view,
                                         const float* probabilities, const float* labels,
                                         IgnoredLabel ignored, float smoothing,
                                         const float* term_gradient, float* dx) {
  const Index label = ignored.class_of(labels[position], view.channels);
  const Index i = view.index(position, c);
  const float target =
      (c == label ? 1 - smoothing : 0) + smoothing / static_cast<float>(view.channels);
  dx[i] = label < 0 ? 0 : *term_gradient * (probabilities[i] - target);
}

class SoftmaxWithLoss : public Layer {
 public:
  explicit SoftmaxWithLoss(const LayerSpec& spec)
      : axis_(spec.params.child("softmax_param")),
        ignored_(spec.params.child("loss_param")),
        divisor_(spec.params.child("loss_param")),
        gives_probabilities_(spec.outputs == 2) {
    const Params own = spec.params.child("softmax_loss_param");
    const auto smoothing = own.get<float>("label_smoothing");
    if (!(smoothing >= 0 && smoothing < 1))
      throw Error(own.where("label_smoothing"), "`label_smoothing` must be from 0 to below 1",
                  "0.1 is usual");
    if (spec.phase == Phase::kTrain) smoothing_ = smoothing;
  }

  void declare(Declaration& d) const override {
    const ChannelView view = classes_along(axis_, d.inputs[0]);
    declare_labels(d, view, ignored_);
    d.loss_output(view.positions());
    if (gives_probabilities_) d.output(d.inputs[0]);
    d.samples_apart = axis_.of(d.inputs[0]) > 0;
  }

  void reserve(Reservation& r) const override {
    r.saved = {r.inputs[0].count()};
    r.backward_reads({1});
  }

  void forward(const Context& c) const override {
    const ChannelView view = classes_along(axis_, c.inputs[0].shape);
    parallel_for<cross_entropy>(c.device, Tasks{view.positions()}, view, c.inputs[0].data,
                                c.inputs[1].data, ignored_, divisor_, smoothing_, c.saved[0].data,
                                c.terms);
    if (gives_probabilities_)
      c.device.copy(c.saved[0].data, c.outputs[1].data, c.outputs[1].count());
  }

  // As in Caffe, no gradient comes back through the second top.
  void backward(const Context& c) const override {
    const ChannelView view = classes_along(axis_, c.inputs[0].shape);
    parallel_for<cross_entropy_backward>(c.device, Grid{view.positions(), view.channels}, view,
                                         c.saved[0].data, c.inputs[1].data, ignored_, smoothing_,
                                         c.term_gradient, c.input_gradients[0].data);
  }

 private:
  Axis axis_;
  IgnoredLabel ignored_;
  LossDivisor divisor_;
  bool gives_probabilities_;
  float smoothing_ = 0;
};

const RegisterLayer<SoftmaxWithLoss> kSoftmaxWithLoss(
    {.name = "SoftmaxWithLoss",
     .summary =
         "The cross-entropy of scores and class numbers. It can also give the probabilities.",
     .inputs = {2},
     .outputs = {0, 2},
     .options = {"softmax_loss_param", "softmax_param", "loss_param"},
     .schema = R"(
  // In training, the share of each target that is spread evenly over all classes.
  optional float label_smoothing = 1 [default = 0];)",
     .role = LayerRole::kSoftmaxLoss,
     .cases = [](Cases& c) {
       c.add_layer("weighted", "loss_weight: -2.5", {normal({3, 4}), labels({3, 1, 1, 1}, 4)});
       c.add_layer("rows", "", {normal({5, 7}), labels({5}, 7)});
       c.add_layer("wide", "", {normal({2, 521}), labels({2}, 521)}).step = 0.04F;
       c.add("smoothed", "label_smoothing: 0.2", {normal({2, 4, 3}), labels({2, 3}, 4)});
       c.add_layer("axis", "softmax_param { axis: -1 }", {normal({2, 3, 5}), labels({2, 3}, 5)});
       c.add_layer("probabilities", "loss_weight: [2.5, 0]",
                   {normal({2, 3, 2, 2}), labels({2, 2, 2}, 3)}, 2);
       c.add_layer("valid", "loss_param { ignore_label: 255 }",
                   {normal({2, 4, 2, 3}), labels({2, 1, 2, 3}, 4, 255)});
       c.add_layer("full", "loss_param { ignore_label: 0 normalization: FULL }",
                   {normal({2, 4, 3}), labels({2, 3}, 4, 0)});
       c.add_layer("batch_size", "loss_param { ignore_label: -1 normalization: BATCH_SIZE }",
                   {normal({2, 4, 3}), labels({2, 3}, 4, -1)});
       c.add_layer("none", "loss_param { normalization: NONE }",
                   {normal({2, 4, 3}), labels({2, 3}, 4)});
       c.add_layer("normalize", "loss_param { ignore_label: 9 normalize: true }",
                   {normal({2, 4, 3}), labels({2, 3}, 4, 9)});
       c.add_layer("do_not_normalize", "loss_param { normalize: false }",
                   {normal({2, 4, 3}), labels({2, 3}, 4)});
       c.add_layer("all_ignored", "loss_param { ignore_label: 0 }",
                   {normal({3, 4}), labels({3}, 1)});
     }});

}  // namespace
}  // namespace lungo

// The loss of the offsets that either stage predicts.
#include "layers/loss/smooth_l1.hpp"
#include "layers/regions/rois.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

struct Regression {
  // Where the offsets of a sample's class start, or -1 if it is no object.
  constexpr Index first_offset(Index i) const {
    if (!(labels[i] >= 1)) return -1;
    if (slots == 1) return 4 * i;
    const Index slot = whole_within(labels[i], slots);
    return slot < slots ? 4 * (i * slots + slot) : -1;
  }

  Index slots;
  float beta;
  const float* offsets;
  const float* labels;
  const float* targets;
};

LUNGO_KERNEL void sample_loss(Index i, const Regression& r, Terms terms) {
  const Index first = r.first_offset(i);
  float loss = 0;
  for (int k = 0; first >= 0 && k < 4; ++k)
    loss += smooth_l1(r.offsets[first + k] - r.targets[4 * i + k], r.beta);
  terms.values[i] = loss;
  terms.counts[i] = r.labels[i] >= 0 ? 1 : 0;
}

LUNGO_KERNEL void sample_gradients(Index i, const Regression& r, const float* term_gradient,
                                   float* dx) {
  const Index first = r.first_offset(i);
  for (int k = 0; first >= 0 && k < 4; ++k) {
    dx[first + k] =
        *term_gradient * smooth_l1_slope(r.offsets[first + k] - r.targets[4 * i + k], r.beta);
  }
}

Index slots_for(const Shape& offsets, const Shape& labels) {
  return labels.count() == 0 ? 1 : std::max<Index>(offsets.count() / labels.count() / 4, 1);
}

class BoxLoss : public Layer {
 public:
  explicit BoxLoss(const LayerSpec& spec)
      : beta_(positive_number(spec.params.child("box_loss_param"), "beta")) {}

  void declare(Declaration& d) const override {
    const Index samples = d.inputs[1].count();
    const Index slots = slots_for(d.inputs[0], d.inputs[1]);
    require_count(d, 0, 4 * samples * slots,
                  "4 offsets for each label, or for each of its classes");
    require_count(d, 2, 4 * samples, "4 targets for each label");
    d.loss_output(samples);
    d.inputs_without_gradient = {1, 2};
    if (slots > 1) d.labels = {.input = 1, .classes = slots, .ignored = -1};
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    parallel_for<sample_loss>(c.device, c.inputs[1].count(), regression(c), c.terms);
  }

  void backward(const Context& c) const override {
    const Tensor& dx = c.input_gradients[0];
    c.device.zero(dx.data, dx.count());
    parallel_for<sample_gradients>(c.device, c.inputs[1].count(), regression(c), c.term_gradient,
                                   dx.data);
  }

 private:
  Regression regression(const Context& c) const {
    return {slots_for(c.inputs[0].shape, c.inputs[1].shape), beta_, c.inputs[0].data,
            c.inputs[1].data, c.inputs[2].data};
  }

  float beta_;
};

const RegisterLayer<BoxLoss> kBoxLoss(
    {.name = "BoxLoss",
     .summary = "From offsets, labels and targets: smooth L1 where the label is above 0, over the "
                "number of labels that are not -1.",
     .inputs = {3},
     .outputs = {0, 1},
     .options = {"box_loss_param"},
     .schema = R"(
  // The error at which the square gives way to a straight line.
  optional float beta = 1 [default = 0.11111111];)",
     .wire_number = 7032,
     .cases = [](Cases& c) {
       c.add("shared", "", {normal({2, 24}), labels({2, 6}, 2, -1), normal({2, 6, 4})});
       c.add("by_class", "beta: 1", {normal({9, 12}), labels({9}, 3, -1), normal({9, 4})});
     }});

}  // namespace
}  // namespace lungo

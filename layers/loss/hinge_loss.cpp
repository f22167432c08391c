#include "layers/loss/class_labels.hpp"

namespace lungo {
namespace {

struct Hinges {
  // Whether a score should be high (1) or low (-1), or 0 if the label is out of range.
  constexpr float side(Index sample, Index c) const {
    const Index label = IgnoredLabel().class_of(labels[sample], classes);
    return label < 0 ? 0.0F : (label == c ? 1.0F : -1.0F);
  }
  constexpr float shortfall(Index sample, Index c) const {
    const float wanted = side(sample, c);
    return wanted == 0 ? 0 : std::max(1 - wanted * scores[sample * classes + c], 0.0F);
  }

  Index classes;
  bool squared;
  const float* scores;
  const float* labels;
};

LUNGO_KERNEL void hinge(Index sample, Index c, const Hinges& hinges, Terms terms) {
  const float shortfall = hinges.shortfall(sample, c);
  terms.values[sample * hinges.classes + c] = hinges.squared ? shortfall * shortfall : shortfall;
  terms.counts[sample * hinges.classes + c] = c == 0 ? 1 : 0;
}

LUNGO_KERNEL void hinge_backward(Index sample, Index c, const Hinges& hinges,
                                 const float* term_gradient, float* dx) {
  const float shortfall = hinges.shortfall(sample, c);
  const float slope = hinges.squared ? 2 * shortfall : (shortfall > 0 ? 1.0F : 0.0F);
  dx[sample * hinges.classes + c] = -*term_gradient * hinges.side(sample, c) * slope;
}

class HingeLoss : public Layer {
 public:
  explicit HingeLoss(const LayerSpec& spec)
      : squared_(spec.params.child("hinge_loss_param").get<std::string>("norm") == "L2") {}

  void declare(Declaration& d) const override {
    d.require_rank(1);
    declare_labels(d, classes_of_samples(d.inputs[0]), {});
    d.loss_output(d.inputs[0].count());
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    parallel_for<hinge>(c.device, grid_of(c), hinges_of(c), c.terms);
  }

  void backward(const Context& c) const override {
    parallel_for<hinge_backward>(c.device, grid_of(c), hinges_of(c), c.term_gradient,
                                 c.input_gradients[0].data);
  }

 private:
  static Grid grid_of(const Context& c) {
    return {c.inputs[0].shape[0], c.inputs[0].shape.count(1)};
  }
  Hinges hinges_of(const Context& c) const {
    return {grid_of(c).columns, squared_, c.inputs[0].data, c.inputs[1].data};
  }

  bool squared_;
};

const RegisterLayer<HingeLoss> kHingeLoss(
    {.name = "HingeLoss",
     .summary = "The one-against-all hinge loss of scores and class numbers, or its square.",
     .inputs = {2},
     .outputs = {0, 1},
     .options = {"hinge_loss_param"},
     .schema = R"(
  enum Norm { L1 = 1; L2 = 2; }
  optional Norm norm = 1 [default = L1];  // L2 squares each shortfall.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {separated({5, 7}), labels({5}, 7)});
       c.add_layer("squared", "hinge_loss_param { norm: L2 } loss_weight: 0.3",
                   {separated({3, 2, 2, 3}), labels({3, 1}, 12)});
     }});

}  // namespace
}  // namespace lungo

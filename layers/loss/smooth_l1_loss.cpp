#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "layers/loss/smooth_l1.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

struct Operands {
  constexpr float inside(Index i) const { return insides != nullptr ? insides[i] : 1; }
  constexpr float outside(Index i) const { return outsides != nullptr ? outsides[i] : 1; }
  constexpr float difference(Index i) const { return inside(i) * (predictions[i] - targets[i]); }

  const float* predictions;
  const float* targets;
  const float* insides;
  const float* outsides;
  float bend;
};

LUNGO_KERNEL void loss(Index sample, Index at, Index size, const Operands& x, Terms terms) {
  const Index i = sample * size + at;
  terms.values[i] = x.outside(i) * smooth_l1(x.difference(i), x.bend);
  terms.counts[i] = at == 0 ? 1 : 0;
}

LUNGO_KERNEL void loss_backward(Index i, const Operands& x, float sign, const float* term_gradient,
                                float* gradient) {
  gradient[i] =
      sign * *term_gradient * x.inside(i) * x.outside(i) * smooth_l1_slope(x.difference(i), x.bend);
}

class SmoothL1Loss : public Layer {
 public:
  explicit SmoothL1Loss(const LayerSpec& spec) {
    const Params params = spec.params.child("smooth_l1_loss_param");
    const auto sigma = params.get<float>("sigma");
    bend_ = 1 / (sigma * sigma);
    if (!(sigma > 0 && bend_ > 0)) {
      throw Error(params.where("sigma"), fmt::format("its `sigma` is {}", sigma),
                  "give one above 0, such as 1 or 3");
    }
  }

  void declare(Declaration& d) const override {
    d.require_rank(1);
    const Shape& first = d.inputs[0];
    for (const Shape& other : d.inputs) {
      if (other.rank() > 0 && other[0] == first[0] && other.count(1) == first.count(1)) continue;
      throw Error(fmt::format("it cannot compare shapes {} and {}", first.str(), other.str()),
                  "give all its bottoms the same batch, and as many values for each sample");
    }
    d.loss_output(first.count());
    d.inputs_without_gradient = {2, 3};
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const Shape& shape = c.inputs[0].shape;
    parallel_for<loss>(c.device, Grid{shape[0], shape.count(1)}, shape.count(1), operands(c),
                       c.terms);
  }

  void backward(const Context& c) const override {
    for (const int i : {0, 1}) {
      if (!c.input_gradients[i]) continue;
      parallel_for<loss_backward>(c.device, c.inputs[i].count(), operands(c), i == 0 ? 1.0F : -1.0F,
                                  c.term_gradient, c.input_gradients[i].data);
    }
  }

 private:
  Operands operands(const Context& c) const {
    const auto input = [&](std::size_t i) {
      return i < c.inputs.size() ? c.inputs[i].data : nullptr;
    };
    return {input(0), input(1), input(2), input(3), bend_};
  }

  float bend_;
};

const RegisterLayer<SmoothL1Loss> kSmoothL1Loss(
    {.name = "SmoothL1Loss",
     .summary = "The smooth L1 distance of two bottoms, averaged over the batch. A third weighs "
                "the differences, and a fourth their losses.",
     .inputs = {2, 4},
     .outputs = {0, 1},
     .options = {"smooth_l1_loss_param"},
     .schema = R"(
  optional float sigma = 1 [default = 1];  // The loss is a square up to 1 / sigma^2.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {normal({3, 5}), normal({3, 5})});
       c.add("weighted", "", {normal({3, 5}), normal({3, 5}), positive({3, 5})});
       c.add("sigma", "sigma: 1.5",
             {normal({3, 5}), normal({3, 5}), positive({3, 5}), positive({3, 5})});
     }});

}  // namespace
}  // namespace lungo

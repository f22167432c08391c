#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void multiply(Index i, const float* a, const float* b, float* y) {
  y[i] = a[i] * b[i];
}

// As in Caffe, the second bottom wins a tie with the first, and no later one wins a tie.
LUNGO_KERNEL void take_larger(Index i, const float* best, const float* x, float bottom,
                              float* winner, float* y) {
  const bool wins = bottom == 1 ? !beats(best[i], x[i]) : beats(x[i], best[i]);
  const float so_far = bottom == 1 ? 0 : winner[i];
  winner[i] = wins ? bottom : so_far;
  y[i] = wins ? x[i] : best[i];
}

LUNGO_KERNEL void pass_to_winner(Index i, const float* dy, const float* winner, float bottom,
                                 float* dx) {
  dx[i] = winner[i] == bottom ? dy[i] : 0;
}

class Eltwise : public Layer {
 public:
  explicit Eltwise(const LayerSpec& spec) {
    const Params params = spec.params.child("eltwise_param");
    const auto name = params.get<std::string>("operation");
    operation_ =
        name == "SUM" ? Operation::kSum : (name == "MAX" ? Operation::kMax : Operation::kProduct);
    coefficients_ = params.list<float>("coeff");
    if (coefficients_.empty()) {
      coefficients_.assign(spec.inputs, 1);
    } else if (operation_ == Operation::kProduct) {
      throw Error(params.where("coeff"), "a product takes no `coeff`", "remove it, or use SUM");
    } else if (std::ssize(coefficients_) != spec.inputs) {
      throw Error(
          params.where("coeff"),
          fmt::format("it has {} bottoms but {} of `coeff`", spec.inputs, coefficients_.size()),
          "give one `coeff` for each bottom");
    }
  }

  void declare(Declaration& d) const override {
    d.require_equal_inputs();
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
    if (operation_ == Operation::kMax) return;
    d.formula = [this](std::span<const float> x) {
      return operation_ == Operation::kSum
                 ? std::inner_product(x.begin(), x.end(), coefficients_.begin(), 0.0F)
                 : std::reduce(x.begin(), x.end(), 1.0F, std::multiplies());
    };
    if (!is_plain_sum()) return;
    d.types = Declaration::Types::kAlike;
    d.takes_gaps = true;
    d.takes_epilogue_from = Epilogue::Stage::kActivate;
    if (d.inputs.size() == 2) d.as_epilogue = Epilogue{.adds = true};
  }

  void reserve(Reservation& r) const override {
    if (operation_ == Operation::kMax) r.saved = {r.outputs[0].count()};
    if (is_identity(r.tuning.epilogue.activation)) r.backward_outputs.emplace();
    if (operation_ != Operation::kProduct) r.backward_inputs.emplace();
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    if (is_plain_sum()) return add_all(c);
    const Index count = c.outputs[0].count();
    float* y = c.outputs[0].data;
    for (std::size_t i = 1; i < c.inputs.size(); ++i) {
      const float* so_far = i == 1 ? c.inputs[0].data : y;
      const float* x = c.inputs[i].data;
      if (operation_ == Operation::kSum) {
        combine(c.device, count, i == 1 ? coefficients_[0] : 1, so_far, coefficients_[i], x, y);
      } else if (operation_ == Operation::kProduct) {
        parallel_for<multiply>(c.device, count, so_far, x, y);
      } else {
        parallel_for<take_larger>(c.device, count, so_far, x, static_cast<float>(i),
                                  c.saved[0].data, y);
      }
    }
  }

  // The first bottom comes last, because its gradient may overwrite the top's.
  void backward(const Context& c) const override {
    if (is_plain_sum()) return pass_to_all(c);
    for (std::size_t i = c.inputs.size(); i-- > 0;) {
      if (c.input_gradients[i]) backward_to(c, i);
    }
  }

  void to_onnx(const Translation& t) const {
    if (operation_ == Operation::kMax) return t.give(op("Max", t.all_bottoms()));
    Wire y = t.bottom() * coefficients_[0];
    for (int i = 1; i < t.bottoms(); ++i)
      y = operation_ == Operation::kSum ? y + t.bottom(i) * coefficients_[i] : y * t.bottom(i);
    t.give(y);
  }

 private:
  enum class Operation { kSum, kProduct, kMax };

  bool is_plain_sum() const {
    return operation_ == Operation::kSum &&
           std::ranges::count(coefficients_, 1) == std::ssize(coefficients_);
  }

  static void add_all(const Context& c) {
    const Tensor& y = c.outputs[0];
    for (std::size_t i = 1; i < c.inputs.size(); ++i) {
      const Activation last =
          i + 1 == c.inputs.size() ? c.tuning.epilogue.activation : Activation();
      apply_epilogue(c.device, ChannelView::of(y.shape, c.layout), i == 1 ? c.inputs[0] : y,
                     {.addend = c.inputs[i], .activation = last}, y);
    }
  }

  static void pass_to_all(const Context& c) {
    const Tensor* dy = c.output_gradients.data();
    Activation activation = c.tuning.epilogue.activation;
    for (const Tensor& dx : c.input_gradients) {
      if (!dx) continue;
      activation_gradient(c.device, ChannelView::of(dx.shape, c.layout),
                          std::exchange(activation, {}), c.outputs[0], *dy, dx);
      dy = &dx;
    }
  }

  void backward_to(const Context& c, std::size_t bottom) const {
    const Index count = c.output_gradients[0].count();
    const float* dy = c.output_gradients[0].data;
    float* dx = c.input_gradients[bottom].data;
    if (operation_ == Operation::kMax) {
      parallel_for<pass_to_winner>(c.device, count, dy, c.saved[0].data, static_cast<float>(bottom),
                                   dx);
    } else if (operation_ == Operation::kProduct) {
      // Always the stable way: dividing the top by this bottom agrees, except that it fails at
      // zero.
      for (std::size_t other = 0; other < c.inputs.size(); ++other) {
        if (other == bottom) continue;
        parallel_for<multiply>(c.device, count, dy, static_cast<const float*>(c.inputs[other].data),
                               dx);
        dy = dx;
      }
    } else {
      rescale(c.device, count, dy, coefficients_[bottom], 0, dx);
    }
  }

  Operation operation_;
  std::vector<float> coefficients_;
};

const RegisterLayer<Eltwise> kEltwise(
    {.name = "Eltwise",
     .summary = "The weighted sum, the product or the maximum of bottoms of one shape.",
     .inputs = {2, Arity::kAny},
     .options = {"eltwise_param"},
     .schema = R"(
  enum EltwiseOp { PROD = 0; SUM = 1; MAX = 2; }
  optional EltwiseOp operation = 1 [default = SUM];  // How values are combined.
  repeated float coeff = 2;  // For SUM, a factor for each bottom. By default 1.
  optional bool stable_prod_grad = 3 [default = true];  // Ignored: the gradient never divides.)",
     .cases = [](Cases& c) {
       c.add("sum", "", {normal({2, 5, 3, 3}), normal({2, 5, 3, 3})});
       c.add("coefficients", "coeff: [0.5, -2, 1]", std::vector(3, normal({2, 16, 1, 3})));
       c.add("product", "operation: PROD", std::vector(3, normal({2, 3, 3, 3})));
       c.add("unstable_product", "operation: PROD stable_prod_grad: false",
             std::vector(2, positive({3, 7})));
       c.add("max", "operation: MAX", std::vector(3, separated({2, 5, 3, 3})));
     }});

}  // namespace
}  // namespace lungo

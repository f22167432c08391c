// The smooth activations.
#include "layers/activation/logistic.hpp"
#include "layers/activation/pointwise.hpp"

namespace lungo {
namespace {

struct Sigmoid {
  LUNGO_KERNEL float operator()(float x) const { return sigmoid(x); }
  LUNGO_KERNEL float slope_at_output(float y) const { return y * (1 - y); }
  static Wire to_onnx(const Wire& x) { return op("Sigmoid", {x}); }
};
const RegisterPointwise<Sigmoid> kSigmoid(
    {.name = "Sigmoid",
     .summary = "Computes 1 / (1 + exp(-x)).",
     .options = {"sigmoid_param"},
     .schema = R"(
  optional Engine engine = 1 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("plain", "engine: CAFFE", {normal({2, 3, 3, 5})});
     }});

struct TanH {
  LUNGO_KERNEL float operator()(float x) const { return std::tanh(x); }
  LUNGO_KERNEL float slope_at_output(float y) const { return 1 - y * y; }
  static Wire to_onnx(const Wire& x) { return op("Tanh", {x}); }
};
const RegisterPointwise<TanH> kTanH({.name = "TanH",
                                     .summary = "Computes the hyperbolic tangent.",
                                     .options = {"tanh_param"},
                                     .schema = R"(
  optional Engine engine = 1 [default = DEFAULT];  // Ignored.)",
                                     .cases = [](Cases& c) {
                                       c.add("plain", "engine: CAFFE", {normal({2, 3, 3, 5})});
                                     }});

struct Bnll {
  LUNGO_KERNEL float operator()(float x) const { return softplus(x); }
  LUNGO_KERNEL float slope_at_input(float x) const { return sigmoid(x); }
  static Wire to_onnx(const Wire& x) { return op("Softplus", {x}); }
};
const RegisterPointwise<Bnll> kBnll(
    {.name = "BNLL",
     .summary = "Computes log(1 + exp(x)), which is also called softplus.",
     .cases = [](Cases& c) {
       c.add("plain", "", {normal({2, 3, 3, 5})});
     }});

struct Elu {
  explicit Elu(const Params& layer) : alpha(layer.child("elu_param").get<float>("alpha")) {}
  LUNGO_KERNEL float operator()(float x) const { return x > 0 ? x : alpha * std::expm1(x); }
  LUNGO_KERNEL float slope_at_input(float x) const { return x > 0 ? 1 : alpha * std::exp(x); }
  Wire to_onnx(const Wire& x) const { return op("Elu", {x}, {{"alpha", alpha}}); }

  float alpha;
};
const RegisterPointwise<Elu> kElu(
    {.name = "ELU",
     .summary = "Keeps positive values, and makes the rest `alpha` * (exp(x) - 1).",
     .options = {"elu_param"},
     .schema = R"(
  optional float alpha = 1 [default = 1];  // Negative values tend to minus this.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {separated({2, 3, 3, 5})});
       c.add("alpha", "alpha: 0.3", {separated({3, 19})});
     }});

struct Swish {
  explicit Swish(const Params& layer) : beta(layer.child("swish_param").get<float>("beta")) {}
  LUNGO_KERNEL float operator()(float x) const { return x * sigmoid(beta * x); }
  LUNGO_KERNEL float slope_at_input(float x) const {
    const float gate = sigmoid(beta * x);
    return gate + beta * x * gate * (1 - gate);
  }
  Wire to_onnx(const Wire& x) const { return x * op("Sigmoid", {x * beta}); }

  float beta;
};
const RegisterPointwise<Swish> kSwish({.name = "Swish",
                                       .summary = "Computes x * sigmoid(`beta` * x).",
                                       .options = {"swish_param"},
                                       .schema = R"(
  optional float beta = 1 [default = 1];  // The steepness of the gate. 1 gives SiLU.)",
                                       .cases = [](Cases& c) {
                                         c.add("plain", "", {normal({2, 3, 3, 5})});
                                         c.add("beta", "beta: 1.7", {normal({3, 19})});
                                       }});

struct Mish {
  LUNGO_KERNEL float operator()(float x) const { return x * gate_at(x); }
  LUNGO_KERNEL float slope_at_input(float x) const {
    const float gate = gate_at(x);
    return gate + x * (1 - gate * gate) * sigmoid(x);
  }
  static Wire to_onnx(const Wire& x) { return x * op("Tanh", {op("Softplus", {x})}); }
  // tanh(softplus(x)) with one exponential. From 20 on, it is 1 in float32.
  LUNGO_KERNEL static float gate_at(float x) {
    const float power = std::exp(x > 20 ? 20 : x);
    const float product = power * (power + 2);
    return product / (product + 2);
  }
};
const RegisterPointwise<Mish> kMish({.name = "Mish",
                                     .summary = "Computes x * tanh(log(1 + exp(x))).",
                                     .options = {"mish_param"},
                                     .schema = R"(
  optional Engine engine = 2 [default = DEFAULT];  // Ignored.)",
                                     .cases = [](Cases& c) {
                                       c.add("plain", "engine: CAFFE", {normal({2, 3, 3, 5})});
                                     }});

}  // namespace
}  // namespace lungo

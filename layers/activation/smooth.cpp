// The smooth activations that do not fuse.
#include "layers/activation/pointwise.hpp"

namespace lungo {
namespace {

struct TanH {
  LUNGO_KERNEL float operator()(float x) const { return std::tanh(x); }
  LUNGO_KERNEL float derivative_at_output(float y) const { return 1 - y * y; }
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
  LUNGO_KERNEL float derivative_at_input(float x) const { return sigmoid(x); }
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
  LUNGO_KERNEL float derivative_at_input(float x) const { return x > 0 ? 1 : alpha * std::exp(x); }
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

}  // namespace
}  // namespace lungo

// The layers of the activations that lungo/activation.hpp defines.
#include "layer/activation_layer.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace deploy {

// So that a definition can be run on wires.
inline Wire erf(const Wire& x) {
  return op("Erf", {x});
}

}  // namespace deploy

namespace {

using namespace activations;

Wire in_onnx(const Relu& relu, const Wire& x) {
  return relu.slope == 0 ? op("Relu", {x}) : op("LeakyRelu", {x}, {{"alpha", relu.slope}});
}
Wire in_onnx(const Relu6& relu, const Wire& x) {
  return relu.slope == 0 ? clip(x, 0, 6)
                         : op("Min", {in_onnx(Relu{relu.slope}, x), x.builder->scalar(6)});
}
Wire in_onnx(const Sigmoid& /*sigmoid*/, const Wire& x) {
  return op("Sigmoid", {x});
}
Wire in_onnx(const Swish& swish, const Wire& x) {
  return x * op("Sigmoid", {x * swish.beta});
}
Wire in_onnx(const Mish& /*mish*/, const Wire& x) {
  return x * op("Tanh", {op("Softplus", {x})});
}
Wire in_onnx(const auto& function, const Wire& x) {
  return function(x);
}

template <typename Function>
Function without_options(const Params& /*layer*/) {
  return {};
}

template <typename Function, Function (*Read)(const Params&) = without_options<Function>>
struct Fusable : ActivationLayer {
  explicit Fusable(const LayerSpec& spec) : ActivationLayer(Read(spec.params)) {}
  void to_onnx(const Translation& t) const {
    t.give(in_onnx(std::get<Function>(activation()), t.bottom()));
  }
};

Relu read_relu(const Params& layer) {
  return {layer.child("relu_param").get<float>("negative_slope")};
}
const RegisterLayer<Fusable<Relu, read_relu>> kRelu(
    {.name = "ReLU",
     .summary = "Multiplies negative values by `negative_slope`, which is 0 by default.",
     .options = {"relu_param"},
     .schema = R"(
  optional float negative_slope = 1 [default = 0];  // Multiplies negative values.
  optional Engine engine = 2 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {separated({2, 3, 5, 7})});
       c.add("leaky", "negative_slope: 0.1 engine: CAFFE", {separated({2, 16, 3, 3})});
       c.add("negative_slope", "negative_slope: -0.5", {separated({3, 19})});
     }});

Relu6 read_relu6(const Params& layer) {
  const Params options = layer.child("relu6_param");
  if (options.get<float>("negative_slope") >= 0) return {options.get<float>("negative_slope")};
  throw Error(options.where("negative_slope"), "its `negative_slope` is below 0",
              "use a ReLU and then a Clip");
}
const RegisterLayer<Fusable<Relu6, read_relu6>> kRelu6(
    {.name = "ReLU6",
     .summary = "A ReLU whose values stop at 6.",
     .options = {"relu6_param"},
     .schema = R"(
  optional float negative_slope = 1 [default = 0];  // Multiplies negative values.
  optional Engine engine = 2 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {separated({2, 5, 3, 5})});
       c.add("leaky", "negative_slope: 0.1", {separated({10, 15})});
     }});

const RegisterLayer<Fusable<Sigmoid>> kSigmoid(
    {.name = "Sigmoid",
     .summary = "Computes 1 / (1 + exp(-x)).",
     .options = {"sigmoid_param"},
     .schema = "optional Engine engine = 1 [default = DEFAULT];  // Ignored.",
     .cases = [](Cases& c) {
       c.add("plain", "engine: CAFFE", {normal({2, 3, 3, 5})});
     }});

Swish read_swish(const Params& layer) {
  return {layer.child("swish_param").get<float>("beta")};
}
const RegisterLayer<Fusable<Swish, read_swish>> kSwish(
    {.name = "Swish",
     .summary = "Computes x * sigmoid(`beta` * x).",
     .options = {"swish_param"},
     .schema =
         "optional float beta = 1 [default = 1];  // The steepness of the gate. 1 gives SiLU.",
     .cases = [](Cases& c) {
       c.add("plain", "", {normal({2, 3, 3, 5})});
       c.add("beta", "beta: 1.7", {normal({3, 19})});
     }});

const RegisterLayer<Fusable<Mish>> kMish(
    {.name = "Mish",
     .summary = "Computes x * tanh(log(1 + exp(x))).",
     .options = {"mish_param"},
     .schema = "optional Engine engine = 2 [default = DEFAULT];  // Ignored.",
     .cases = [](Cases& c) {
       c.add("plain", "engine: CAFFE", {normal({2, 3, 3, 5})});
     }});

struct RegisterNamed {
  RegisterNamed() {
    for (const Activation& activation : each()) std::visit(*this, activation);
  }

  template <typename Function>
  void operator()(const Function& /*function*/) const {
    if constexpr (requires { Function::kName; }) {
      const RegisterLayer<Fusable<Function>> registered(
          {.name = Function::kName, .summary = Function::kSummary, .cases = [](Cases& c) {
             c.add("plain", "", {separated({2, 3, 3, 5})});
           }});
    }
  }
};
const RegisterNamed kNamed;

}  // namespace
}  // namespace lungo

// A plugin with all that a layer's file can give: options, test cases and an ONNX form. The
// variable FAULT names a part to get wrong.
#include <cmath>
#include <cstdlib>
#include <lungo/gradient_check.hpp>
#include <lungo/onnx.hpp>
#include <lungo/parallel.hpp>

namespace {

using namespace lungo;

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("FAULT");
  return fault != nullptr && fault == name;
}

LUNGO_KERNEL void softsign(Index i, float gain, const float* x, float* y) {
  y[i] = gain * x[i] / (1 + std::abs(x[i]));
}

LUNGO_KERNEL void softsign_backward(Index i, float gain, const float* x, const float* dy,
                                    float* dx) {
  dx[i] = gain * dy[i] / ((1 + std::abs(x[i])) * (1 + std::abs(x[i])));
}

class Softsign : public Layer {
 public:
  explicit Softsign(const LayerSpec& spec)
      : gain_(spec.params.child("softsign_param").get<float>("gain")) {}

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.takes_gaps = has_fault("gaps");
    d.adds_gradient = has_fault("adding");
    if (has_fault("epilogue")) d.takes_epilogue_from = Epilogue::Stage::kActivate;
    if (has_fault("no gradient")) d.inputs_without_gradient = {0};
  }

  void forward(const Context& c) const override {
    parallel_for<softsign>(c.device, c.inputs[0].count(), gain_, c.inputs[0].data,
                           c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    parallel_for<softsign_backward>(c.device, c.inputs[0].count(),
                                    has_fault("gradient") ? 1 : gain_, c.inputs[0].data,
                                    c.output_gradients[0].data, c.input_gradients[0].data);
  }

  void to_onnx(const deploy::Translation& t) const {
    if (!has_fault("onnx")) t.give(deploy::op("Softsign", {t.bottom()}) * gain_);
  }

 private:
  float gain_;
};

const RegisterLayer<Softsign> kSoftsign({.name = "Softsign",
                                         .summary = "Computes `gain` * x / (1 + abs(x)).",
                                         .options = {"softsign_param"},
                                         .schema = R"(
  optional float gain = 1 [default = 1];  // What large values tend to.)",
                                         .cases = [](verify::Cases& c) {
                                           c.add("plain", "", {verify::separated({2, 3, 4, 2})});
                                           c.add("gain", "gain: 2.5", {verify::separated({5, 7})});
                                         }});

}  // namespace

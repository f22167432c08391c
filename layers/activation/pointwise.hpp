// A layer that applies one function to every value.
//
// The function is a plain struct as in lungo/activation.hpp, with no derivative if it has no
// gradient. It is constructed from the layer's Params if it has options, and has its ONNX form:
//   Wire to_onnx(const Wire& x) const;
#pragma once

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace pointwise {

template <typename Function>
LUNGO_KERNEL void forward(const Function& function, float x, float& y) {
  y = function(x);
}

template <typename Function>
LUNGO_KERNEL void backward(const Function& function, float value, float dy, float& dx) {
  dx = dy * activations::derivative(function, value);
}

}  // namespace pointwise

template <typename Function>
class Pointwise : public Layer {
 public:
  explicit Pointwise(const LayerSpec& spec) : function_(function_for(spec.params)) {}

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    if (!kHasGradient) d.inputs_without_gradient = {0};
    d.samples_apart = true;
    if (kHasGradient) d.formula = [this](std::span<const float> x) { return function_(x[0]); };
  }

  void reserve(Reservation& r) const override {
    kReadsOutput ? r.backward_reads({}, {0}) : r.backward_reads({0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    parallel_for<pointwise::forward<Function>>(c.device, ChannelView::whole(c.inputs[0].count()),
                                               function_, reads(c.inputs[0].data),
                                               writes(c.outputs[0].data));
  }

  void backward(const Context& c) const override {
    if constexpr (kHasGradient) {
      const Tensor& value = kReadsOutput ? c.outputs[0] : c.inputs[0];
      parallel_for<pointwise::backward<Function>>(
          c.device, ChannelView::whole(value.count()), function_, reads(value.data),
          reads(c.output_gradients[0].data), writes(c.input_gradients[0].data));
    }
  }

  void to_onnx(const Translation& t) const { t.give(function_.to_onnx(t.bottom())); }

 private:
  static constexpr bool kReadsOutput = activations::DerivableAtOutput<Function>;
  static constexpr bool kHasGradient = kReadsOutput || activations::DerivableAtInput<Function>;

  static Function function_for([[maybe_unused]] const Params& layer) {
    if constexpr (std::is_empty_v<Function>) {
      return {};
    } else {
      return Function(layer);
    }
  }

  Function function_;
};

template <typename Function>
using RegisterPointwise = RegisterLayer<Pointwise<Function>>;

}  // namespace lungo

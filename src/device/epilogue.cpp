#include "device/epilogue.hpp"

namespace lungo {
namespace {

// For an addend that is not there.
struct Nothing {};

LUNGO_KERNEL float plus(float x, float addend) {
  return x + addend;
}
LUNGO_KERNEL float plus(float x, Nothing /*addend*/) {
  return x;
}

template <typename Function, typename Addend>
LUNGO_KERNEL void activate(const Function& function, float x, Addend addend, float& y) {
  y = function(plus(x, addend));
}

// One kernel serves with a scale, a shift or both. For one that is absent, it reads the other's
// array and masks all the bits: a branch would keep the loop from being vectorised.
struct Masks {
  LUNGO_KERNEL static float masked(float value, std::int32_t mask) {
    return std::bit_cast<float>(std::bit_cast<std::int32_t>(value) & mask);
  }
  std::int32_t scales;
  std::int32_t shifts;
};

template <typename Function, typename Addend>
LUNGO_KERNEL void scale_and_activate(const Function& function, const Masks& masks, float scale,
                                     float shift, float x, Addend addend, float& y) {
  const float factor = Masks::masked(scale, masks.scales) + Masks::masked(1, ~masks.scales);
  y = function(plus(factor * x + Masks::masked(shift, masks.shifts), addend));
}

template <typename Function>
LUNGO_KERNEL void pass_activation(const Function& function, float value, float dy, float& dx) {
  dx = dy * activations::derivative(function, value);
}

template <typename Function>
LUNGO_KERNEL Pair through_epilogue(const Function& function, float scale, float y, float dy,
                                   float& addend_gradient, float& dx) {
  addend_gradient = dy * function.derivative_at_output(y);
  dx = addend_gradient * scale;
  return {dx, 0};
}

template <typename Function, typename X, typename Addend, typename Y>
void write_epilogue(Device& device, const ChannelView& view, const EpilogueOperands& e,
                    const Function& function, X x, Addend addend, Y y) {
  using Value = std::conditional_t<std::is_same_v<Addend, Nothing>, Nothing, float>;
  if (e.scale == nullptr && e.shift == nullptr)
    return parallel_for<activate<Function, Value>>(device, view, function, x, addend, y);
  parallel_for<scale_and_activate<Function, Value>>(
      device, view, function, Masks{e.scale != nullptr ? -1 : 0, e.shift != nullptr ? -1 : 0},
      PerChannel{e.scale != nullptr ? e.scale : e.shift},
      PerChannel{e.shift != nullptr ? e.shift : e.scale}, x, addend, y);
}

}  // namespace

void apply_epilogue(Device& device, const ChannelView& view, ConstValues x,
                    const EpilogueOperands& e, MutableValues y) {
  if (e.scale == nullptr && e.shift == nullptr && !e.addend && is_identity(e.activation) &&
      x.gap + y.gap == 0 && x.type == y.type) {
    return device.copy(x.words(), y.words(), floats_for(view.positions() * view.channels, y.type));
  }
  with_views(y.type, [&](auto as) {
    const auto write = [&](const auto& function) {
      e.addend ? write_epilogue(device, view, e, function, reads(as(x)), reads(as(e.addend)),
                                writes(as(y)))
               : write_epilogue(device, view, e, function, reads(as(x)), Nothing(), writes(as(y)));
    };
    std::visit(write, e.activation);
  });
}

void activation_gradient(Device& device, const ChannelView& view, const Activation& activation,
                         ConstValues value, ConstValues dy, MutableValues dx) {
  if (is_identity(activation)) return apply_epilogue(device, view, dy, {}, dx);
  with_views(dx.type, [&](auto as) {
    const auto pass = [&]<typename Function>(const Function& function) {
      if constexpr (!std::is_same_v<Function, activations::Identity>) {
        parallel_for<pass_activation<Function>>(device, view, function, reads(as(value)),
                                                reads(as(dy)), writes(as(dx)));
      }
    };
    std::visit(pass, activation);
  });
}

void epilogue_backward(Device& device, const ChannelView& view, const Activation& activation,
                       const float* scale, ConstValues y, ConstValues dy,
                       const EpilogueGradients& gradients, const Tensor& scratch) {
  with_views(dy.type, [&](auto as) {
    const auto sum_through = [&]<typename F>(const F& function) {
      const auto sum = [&](auto factor) {
        if constexpr (activations::DerivableAtOutput<F>) {
          sum_channels<through_epilogue<F>>(
              device, view, AddSumsTo{gradients.bias}, scratch, function, factor, reads(as(y)),
              reads(as(dy)), writes_if_given(as(gradients.addend)), writes(as(gradients.x)));
        }
      };
      scale != nullptr ? sum(PerChannel{scale}) : sum(1.0F);
    };
    std::visit(sum_through, activation);
  });
}

}  // namespace lungo

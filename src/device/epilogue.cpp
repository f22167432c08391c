#include "device/epilogue.hpp"

namespace lungo {
namespace {

// One kernel serves with a scale, a shift or both. For one that is absent, it reads the other's
// array and masks all the bits: a branch would keep the loop from being vectorised.
struct ChannelLines {
  LUNGO_KERNEL static float masked(float value, std::int32_t mask) {
    return std::bit_cast<float>(std::bit_cast<std::int32_t>(value) & mask);
  }
  LUNGO_KERNEL float operator()(float x, Index c) const {
    return (masked(scale[c], scales) + masked(1, ~scales)) * x + masked(shift[c], shifts);
  }
  const float* scale;
  const float* shift;
  std::int32_t scales;
  std::int32_t shifts;
};

template <typename T, typename Function, bool HasLines, bool Adds>
struct WriteEpilogue {
  LUNGO_KERNEL void operator()(ValueIndex i, Index c) const {
    float value = x[i];
    if constexpr (HasLines) value = lines(value, c);
    if constexpr (Adds) value += addend[i];
    y[i] = function(value);
  }
  TensorView<const T> x;
  ChannelLines lines;
  TensorView<const T> addend;
  Function function;
  TensorView<T> y;
};

template <typename T, typename Function>
struct PassActivation {
  LUNGO_KERNEL void operator()(ValueIndex i, Index /*c*/) const {
    dx[i] = dy[i] * activations::derivative(function, value[i]);
  }
  Function function;
  TensorView<const T> value;
  TensorView<const T> dy;
  TensorView<T> dx;
};

// For work that is the same for all channels. Without gaps, the whole tensor is one row.
template <typename Function>
void for_each_alike(Device& device, const ChannelView& view, Index gaps, const Function& function) {
  const Grid grid =
      gaps > 0 ? Grid{view.outer, view.channels} : Grid{1, view.positions() * view.channels};
  parallel_for<detail::along_channels<Function>>(device, grid, grid.columns, function);
}

template <bool Adds, typename T, typename Function>
void write_epilogue(Device& device, const ChannelView& view, ViewAs<T> as, ConstValues x,
                    const EpilogueOperands& e, const Function& function, MutableValues y) {
  if (e.scale == nullptr && e.shift == nullptr) {
    using Write = WriteEpilogue<T, Function, false, Adds>;
    return for_each_alike(device, view, x.gap + e.addend.gap + y.gap,
                          Write{as(x), {}, as(e.addend), function, as(y)});
  }
  const ChannelLines lines{e.scale != nullptr ? e.scale : e.shift,
                           e.shift != nullptr ? e.shift : e.scale, e.scale != nullptr ? -1 : 0,
                           e.shift != nullptr ? -1 : 0};
  using Write = WriteEpilogue<T, Function, true, Adds>;
  for_each_value(device, view, Write{as(x), lines, as(e.addend), function, as(y)});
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
      e.addend ? write_epilogue<true>(device, view, as, x, e, function, y)
               : write_epilogue<false>(device, view, as, x, e, function, y);
    };
    std::visit(write, e.activation);
  });
}

void activation_gradient(Device& device, const ChannelView& view, const Activation& activation,
                         ConstValues value, ConstValues dy, MutableValues dx) {
  if (is_identity(activation)) return apply_epilogue(device, view, dy, {}, dx);
  with_views(dx.type, [&]<typename T>(ViewAs<T> as) {
    const auto pass = [&]<typename Function>(const Function& function) {
      for_each_alike(device, view, value.gap + dy.gap + dx.gap,
                     PassActivation<T, Function>{function, as(value), as(dy), as(dx)});
    };
    std::visit(pass, activation);
  });
}

}  // namespace lungo

#include "device/elementwise.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void fill_one(Index i, float value, float* y) {
  y[i] = value;
}

LUNGO_KERNEL void rescale_one(Index i, const float* x, float factor, float offset, float* y) {
  y[i] = factor * x[i] + offset;
}

template <typename T>
LUNGO_KERNEL void combine_one(Index i, float a, const T* x, float b, const T* z, T* y) {
  y[i] = a * x[i] + b * z[i];
}

template <typename From, typename To>
LUNGO_KERNEL void convert_one(Index i, const From* x, To* y) {
  y[i] = x[i];
}

// The longer of the two axes runs along the grid's rows.
template <typename T>
LUNGO_KERNEL void scatter_plane(Index plane, Index at, const ChannelView& view, const float* x,
                                T* y) {
  const Index outer = plane / view.channels;
  y[(outer * view.inner + at) * view.channels + plane % view.channels] = x[plane * view.inner + at];
}

template <typename T>
LUNGO_KERNEL void gather_position(Index position, Index c, const ChannelView& view, const float* x,
                                  T* y) {
  const Index outer = position / view.inner;
  y[position * view.channels + c] =
      x[(outer * view.channels + c) * view.inner + position % view.inner];
}

template <typename T>
LUNGO_KERNEL void add_to_plane(Index plane, Index at, const ChannelView& view, const T* x,
                               float* y) {
  const Index outer = plane / view.channels;
  y[plane * view.inner + at] +=
      x[(outer * view.inner + at) * view.channels + plane % view.channels];
}

// What is absent is known at compile time, which keeps the loop free of branches.
template <typename T, bool Scales, bool Shifts, bool Adds>
struct ApplyAffine {
  LUNGO_KERNEL void operator()(Index i, Index c) const {
    float value = x[i];
    if constexpr (Scales) value *= affine.scale[c];
    if constexpr (Shifts) value += affine.shift[c];
    if constexpr (Adds) value += addend[i];
    y[i] = rectify(value, affine.slope);
  }

  const T* x;
  Affine affine;
  const T* addend;
  T* y;
};

template <typename T, bool... Known>
void dispatch_affine(Device& device, const ChannelView& view, const T* x, const Affine& affine,
                     T* y) {
  const std::array<const float*, 3> parts = {affine.scale, affine.shift, affine.addend};
  if constexpr (sizeof...(Known) == 3) {
    for_each_value(device, view, ApplyAffine<T, Known...>{x, affine, As<T>()(affine.addend), y});
  } else if (parts[sizeof...(Known)] != nullptr) {
    dispatch_affine<T, Known..., true>(device, view, x, affine, y);
  } else {
    dispatch_affine<T, Known..., false>(device, view, x, affine, y);
  }
}

template <typename T>
struct Products {
  LUNGO_KERNEL Pair operator()(Index i, Index /*c*/) const { return {x[i], x[i] * z[i]}; }

  const T* x;
  const T* z;
};

}  // namespace

void fill(Device& device, Index count, float value, float* y) {
  parallel_for<fill_one>(device, count, value, y);
}

void rescale(Device& device, Index count, const float* x, float factor, float offset, float* y) {
  parallel_for<rescale_one>(device, count, x, factor, offset, y);
}

void combine(Device& device, Index count, float a, const float* x, float b, const float* z,
             float* y, Precision precision) {
  in_precision(precision, [&]<typename T>(As<T> as) {
    parallel_for<combine_one<T>>(device, count, a, as(x), b, as(z), as(y));
  });
}

void convert_precision(Device& device, Index count, ConstValues x, float* y) {
  if (x.is_bf16()) return parallel_for<convert_one<Bf16, float>>(device, count, x.as<Bf16>(), y);
  parallel_for<convert_one<float, Bf16>>(device, count, x.as<float>(), As<Bf16>()(y));
}

void transpose(Device& device, const ChannelView& view, const float* x, MutableValues y) {
  in_precision(y.precision(), [&]<typename T>(As<T> as) {
    T* to = as(y.memory());
    if (view.inner > view.channels) {
      parallel_for<scatter_plane<T>>(device, Grid{view.outer * view.channels, view.inner}, view, x,
                                     to);
    } else {
      parallel_for<gather_position<T>>(device, Grid{view.positions(), view.channels}, view, x, to);
    }
  });
}

void add_transposed(Device& device, const ChannelView& view, ConstValues x, float* y) {
  in_precision(x.precision(), [&]<typename T>(As<T> as) {
    parallel_for<add_to_plane<T>>(device, Grid{view.outer * view.channels, view.inner}, view,
                                  as(x.memory()), y);
  });
}

void convert_layout(Device& device, const Tensor& x, Layout layout, float* y) {
  ChannelView view = ChannelView::of(x.shape, Layout::kPlanar);
  if (layout == Layout::kPlanar) std::swap(view.channels, view.inner);
  transpose(device, view, x.data, y);
}

void apply_affine(Device& device, const ChannelView& view, const float* x, const Affine& affine,
                  float* y) {
  in_precision(affine.precision,
               [&](auto as) { dispatch_affine(device, view, as(x), affine, as(y)); });
}

void add_channel_sums(Device& device, const ChannelView& view, ConstValues x, float factor,
                      float* totals, const Tensor& scratch) {
  in_precision(x.precision(), [&]<typename T>(As<T> as) {
    const T* values = as(x.memory());
    sum_channels(device, view, Products<T>{values, values}, AddSumsTo{totals, nullptr, factor},
                 scratch);
  });
}

void add_channel_products(Device& device, const ChannelView& view, const float* x, const float* z,
                          float* sums, float* products, const Tensor& scratch) {
  sum_channels(device, view, Products<float>{x, z}, AddSumsTo{sums, products}, scratch);
}

}  // namespace lungo

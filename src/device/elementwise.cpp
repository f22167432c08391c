#include "device/elementwise.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void fill_one(Index i, float value, float* y) {
  y[i] = value;
}

LUNGO_KERNEL void rescale_one(Index i, const float* x, float factor, float offset, float* y) {
  y[i] = factor * x[i] + offset;
}

LUNGO_KERNEL void combine_one(Index i, float a, const float* x, float b, const float* z, float* y) {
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

// For an image's few channels. By planes, threads would write to the same lines of the cache.
template <typename T>
LUNGO_KERNEL void gather_pixel(Index outer, Index at, const ChannelView& view, const float* x,
                               T* y) {
  for (Index c = 0; c < view.channels; ++c)
    y[(outer * view.inner + at) * view.channels + c] =
        x[(outer * view.channels + c) * view.inner + at];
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

template <typename T>
struct Products {
  LUNGO_KERNEL Pair operator()(ValueIndex i, Index /*c*/) const { return {x[i], x[i] * z[i]}; }

  TensorView<const T> x;
  TensorView<const T> z;
};

}  // namespace

void fill(Device& device, Index count, float value, float* y) {
  parallel_for<fill_one>(device, count, value, y);
}

void rescale(Device& device, Index count, const float* x, float factor, float offset, float* y) {
  parallel_for<rescale_one>(device, count, x, factor, offset, y);
}

void combine(Device& device, Index count, float a, const float* x, float b, const float* z,
             float* y) {
  parallel_for<combine_one>(device, count, a, x, b, z, y);
}

void convert_type(Device& device, Index count, ConstValues x, MutableValues y) {
  if (x.address == y.address) return;
  x.is_bf16() ? parallel_for<convert_one<Bf16, float>>(device, count, x.as<Bf16>(), y.as<float>())
              : parallel_for<convert_one<float, Bf16>>(device, count, x.as<float>(), y.as<Bf16>());
}

void transpose(Device& device, const ChannelView& view, const float* x, MutableValues y) {
  with_views(y.type, [&]<typename T>(ViewAs<T> as) {
    T* to = as(y).data;
    if (view.channels <= 4) {
      parallel_for<gather_pixel<T>>(device, Grid{view.outer, view.inner}, view, x, to);
    } else if (view.inner > view.channels) {
      parallel_for<scatter_plane<T>>(device, Grid{view.outer * view.channels, view.inner}, view, x,
                                     to);
    } else {
      parallel_for<gather_position<T>>(device, Grid{view.positions(), view.channels}, view, x, to);
    }
  });
}

void add_transposed(Device& device, const ChannelView& view, ConstValues x, float* y) {
  with_views(x.type, [&]<typename T>(ViewAs<T> as) {
    parallel_for<add_to_plane<T>>(device, Grid{view.outer * view.channels, view.inner}, view,
                                  as(x).data, y);
  });
}

void convert_layout(Device& device, const Tensor& x, Layout layout, float* y) {
  ChannelView view = ChannelView::of(x.shape, Layout::kPlanar);
  if (layout == Layout::kPlanar) std::swap(view.channels, view.inner);
  transpose(device, view, x.data, y);
}

void add_channel_sums(Device& device, const ChannelView& view, ConstValues x, float factor,
                      float* totals, const Tensor& scratch) {
  with_views(x.type, [&]<typename T>(ViewAs<T> as) {
    sum_channels(device, view, Products<T>{as(x), as(x)}, AddSumsTo{totals, nullptr, factor},
                 scratch);
  });
}

void add_channel_products(Device& device, const ChannelView& view, const float* x, const float* z,
                          float* sums, float* products, const Tensor& scratch) {
  sum_channels(device, view, Products<float>{{x}, {z}}, AddSumsTo{sums, products}, scratch);
}

}  // namespace lungo

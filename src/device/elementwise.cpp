#include "device/elementwise.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void copy_one(float x, float& y) {
  y = x;
}

LUNGO_KERNEL void rescale_one(float x, float factor, float offset, float& y) {
  y = factor * x + offset;
}

LUNGO_KERNEL void combine_one(float a, float x, float b, float z, float& y) {
  y = a * x + b * z;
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

// Each item takes one channel of one of the matrices, and so reads beside its neighbours.
template <typename T>
LUNGO_KERNEL void add_channel(Index item, const TransposedSums& all) {
  const TransposedSums::One* one = all.list.data();
  for (; item >= one->view.outer * one->view.channels; ++one)
    item -= one->view.outer * one->view.channels;
  const ChannelView view = one->view;
  const Index first =
      view.inner == 1 ? item : item + item / view.channels * view.channels * (view.inner - 1);
  const T* from = static_cast<const T*>(one->x) + first;
  float* to = one->y + item * view.inner;
  for (Index at = 0; at < view.inner; ++at) to[at] += from[at * view.channels];
}

LUNGO_KERNEL Pair value_alone(float x) {
  return {x, 0};
}

LUNGO_KERNEL Pair value_and_product(float x, float z) {
  return {x, x * z};
}

}  // namespace

void fill(Device& device, Index count, float value, float* y) {
  parallel_for<copy_one>(device, ChannelView::whole(count), value, writes(y));
}

void rescale(Device& device, Index count, const float* x, float factor, float offset, float* y) {
  parallel_for<rescale_one>(device, ChannelView::whole(count), reads(x), factor, offset, writes(y));
}

void combine(Device& device, Index count, float a, const float* x, float b, const float* z,
             float* y) {
  parallel_for<combine_one>(device, ChannelView::whole(count), a, reads(x), b, reads(z), writes(y));
}

void convert_type(Device& device, Index count, ConstValues x, MutableValues y) {
  if (x.address == y.address) return;
  const ChannelView all = ChannelView::whole(count);
  x.is_bf16() ? parallel_for<copy_one>(device, all, reads(x.as<Bf16>()), writes(y.as<float>()))
              : parallel_for<copy_one>(device, all, reads(x.as<float>()), writes(y.as<Bf16>()));
}

void copy_rows(Device& device, Grid grid, ConstValues x, MutableValues y) {
  with_views(y.type, [&](auto as) {
    parallel_for<copy_one>(device, ChannelView{grid.rows, grid.columns, 1}, reads(as(x)),
                           writes(as(y)));
  });
}

void transpose(Device& device, const ChannelView& view, const float* x, MutableValues y) {
  if (y.is_bf16() && (view.channels == 1 || view.inner == 1))
    return convert_type(device, view.positions() * view.channels, x, y);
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

void add_transposed(Device& device, const TransposedSums& sums) {
  Index items = 0;
  for (int i = 0; i < sums.count; ++i)
    items += sums.list[i].view.outer * sums.list[i].view.channels;
  with_views(sums.type, [&]<typename T>(ViewAs<T> /*as*/) {
    parallel_for<add_channel<T>>(device, items, sums);
  });
}

void convert_layout(Device& device, const Tensor& x, Layout layout, float* y) {
  ChannelView view = ChannelView::of(x.shape, Layout::kPlanar);
  if (layout == Layout::kPlanar) std::swap(view.channels, view.inner);
  transpose(device, view, x.data, y);
}

void add_channel_sums(Device& device, const ChannelView& view, ConstValues x, float factor,
                      float* totals, const Tensor& scratch) {
  with_views(x.type, [&](auto as) {
    sum_channels<value_alone>(device, view, AddSumsTo{totals, nullptr, factor}, scratch,
                              reads(as(x)));
  });
}

void add_channel_products(Device& device, const ChannelView& view, const float* x, const float* z,
                          float* sums, float* products, const Tensor& scratch) {
  sum_channels<value_and_product>(device, view, AddSumsTo{sums, products}, scratch, reads(x),
                                  reads(z));
}

}  // namespace lungo

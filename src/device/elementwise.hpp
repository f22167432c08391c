// Small operations that many layers share. An output may be one of the inputs.
#pragma once

#include "device/alignment.hpp"
#include "device/epilogue.hpp"

namespace lungo {

/// For a maximum. NaN beats every number, so that it is passed on rather than hidden.
constexpr bool beats(float value, float best) {
  return (value > best) | (value != value);
}

void fill(Device& device, Index count, float value, float* y);

/// y = factor * x + offset
void rescale(Device& device, Index count, const float* x, float factor, float offset, float* y);

/// y = a * x + b * z
void combine(Device& device, Index count, float a, const float* x, float b, const float* z,
             float* y);

/// Between float32 and bf16. It does nothing if `x` is `y`.
void convert_type(Device& device, Index count, ConstValues x, MutableValues y);

/// Between tensors of one type, where each has its `gap` after every row.
void copy_rows(Device& device, Grid grid, ConstValues x, MutableValues y);

/// Changes `view.outer` matrices of channels x inner into ones of inner x channels. Not in place.
void transpose(Device& device, const ChannelView& view, const float* x, MutableValues y);

/// Several transposes the other way, each from its `x` onto a `y` of its own.
struct TransposedSums {
  struct One {
    ChannelView view;
    const void* x = nullptr;
    float* y = nullptr;
  };

  DataType type = DataType::kFloat32;  ///< Of every `x`.
  int count = 0;
  std::array<One, 32> list{};
};
void add_transposed(Device& device, const TransposedSums& sums);

/// Whether a tensor of this shape lies differently in the two layouts.
constexpr bool layouts_differ(const Shape& shape) {
  return shape.rank() == 4 && shape[1] > 1 && shape.count(2) > 1;
}

/// Copies a tensor with four axes from the other layout into `layout`.
void convert_layout(Device& device, const Tensor& x, Layout layout, float* y);

/// totals[channel] += factor * (the channel's sum of x). The scratch is that of sum_channels.
void add_channel_sums(Device& device, const ChannelView& view, ConstValues x, float factor,
                      float* totals, const Tensor& scratch);

/// For each channel, sums += the sum of x, and products += the sum of x * z. Either may be null.
void add_channel_products(Device& device, const ChannelView& view, const float* x, const float* z,
                          float* sums, float* products, const Tensor& scratch);

}  // namespace lungo

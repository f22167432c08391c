// Small operations that many layers share. An output may be one of the inputs.
#pragma once

#include "device/alignment.hpp"
#include "device/precision.hpp"
#include "lungo/channels.hpp"

namespace lungo {

constexpr float rectify(float x, float slope) {
  return x > 0 ? x : slope * x;
}

/// For a maximum. NaN beats every number, so that it is passed on rather than hidden.
constexpr bool beats(float value, float best) {
  return (value > best) | (value != value);
}

/// The gradient before `rectify`, from its input or, if the slope is not negative, its output.
constexpr float rectify_gradient(float dy, float value, float slope) {
  return value > 0 ? dy : slope * dy;
}

void fill(Device& device, Index count, float value, float* y);

/// y = factor * x + offset
void rescale(Device& device, Index count, const float* x, float factor, float offset, float* y);

/// y = a * x + b * z
void combine(Device& device, Index count, float a, const float* x, float b, const float* z,
             float* y, Precision precision = Precision::kFloat32);

/// Into the other precision. Not in place.
void convert_precision(Device& device, Index count, ConstValues x, float* y);

/// Changes `view.outer` matrices of channels x inner into ones of inner x channels. Not in place.
void transpose(Device& device, const ChannelView& view, const float* x, MutableValues y);

/// The other way, from `x` onto `y`.
void add_transposed(Device& device, const ChannelView& view, ConstValues x, float* y);

/// Whether a tensor of this shape lies differently in the two layouts.
constexpr bool layouts_differ(const Shape& shape) {
  return shape.rank() == 4 && shape[1] > 1 && shape.count(2) > 1;
}

/// Copies a tensor with four axes from the other layout into `layout`.
void convert_layout(Device& device, const Tensor& x, Layout layout, float* y);

/// Any of the three pointers may be null.
struct Affine {
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* addend = nullptr;
  float slope = 1;
  Precision precision = Precision::kFloat32;  ///< Of x, the addend and y.
};

/// y = rectify(scale[channel] * x + shift[channel] + addend)
void apply_affine(Device& device, const ChannelView& view, const float* x, const Affine& affine,
                  float* y);

/// totals[channel] += factor * (the channel's sum of x). The scratch is that of sum_channels.
void add_channel_sums(Device& device, const ChannelView& view, ConstValues x, float factor,
                      float* totals, const Tensor& scratch);

/// For each channel, sums += the sum of x, and products += the sum of x * z. Either may be null.
void add_channel_products(Device& device, const ChannelView& view, const float* x, const float* z,
                          float* sums, float* products, const Tensor& scratch);

}  // namespace lungo

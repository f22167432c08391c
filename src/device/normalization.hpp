// Batch normalisation, with its epilogue.
#pragma once

#include "device/alignment.hpp"
#include "device/epilogue.hpp"

namespace lungo {

/// y = activation(gamma * (x - mean) / sqrt(variance + epsilon) + beta + addend)
struct Normalization {
  ChannelView view;
  float epsilon = 0;
  Activation activation;
  bool frozen = true;  ///< Use the running statistics, rather than the batch's.
  float decay = 0;     ///< Of the running statistics, in each pass that is not frozen.
  int workers =
      1;  ///< Above 1, the batch's statistics are those of the device's whole process group.

  // Caffe's three blobs: two decayed sums, and the weight that they are to be divided by. Without
  // a weight, the two are moving averages, and without those, frozen means mean 0 and variance 1.
  float* mean_sum = nullptr;
  float* variance_sum = nullptr;
  float* weight = nullptr;
  // Either may be null.
  const float* gamma = nullptr;
  const float* beta = nullptr;

  ChannelSums measured;  ///< Of x. Without them, it takes a pass of its own.
};

/// The normalisation as `scale * x + shift`, and what its gradient needs, for each channel.
struct NormalizationFactors {
  static constexpr Index floats_for(Index channels) { return 4 * channels; }
  NormalizationFactors(float* memory, Index channels)
      : scale(memory),
        shift(scale + channels),
        mean(shift + channels),
        inverse_deviation(mean + channels) {}

  float* scale;
  float* shift;
  float* mean;
  float* inverse_deviation;
};

/// The factors of a frozen normalisation.
void freeze(Device& device, const Normalization& norm, const NormalizationFactors& factors);

/// For either direction.
Index normalization_scratch_floats(const Device& device, const ChannelView& view, int workers = 1);

/// From the statistics of `x`, which it adds to the running ones, unless those are frozen.
void find_factors(Device& device, const Normalization& norm, ConstValues x,
                  const NormalizationFactors& factors, const Tensor& scratch);

/// Any that is null is not computed. One of `x` and `addend` may be the output's gradient.
struct NormalizationGradients {
  MutableValues x;
  MutableValues addend;
  float* gamma = nullptr;  ///< Added to.
  float* beta = nullptr;   ///< Added to.
};

/// Whether backward needs to write the gradient before the activation: to that of the addend, or
/// else to that of x.
bool stores_gated_gradient(const Activation& activation, bool adds);

/// The activation's input is made again from `x`. Only after an addend does that take more:
/// `other` is then the addend if the activation needs its input, and otherwise y.
void normalize_backward(Device& device, const Normalization& norm, ConstValues x, ConstValues other,
                        ConstValues dy, const NormalizationFactors& factors,
                        const NormalizationGradients& gradients, const Tensor& scratch);

}  // namespace lungo

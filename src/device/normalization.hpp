// Batch normalisation, with the scale, the addition and the rectifier that usually follow it.
#pragma once

#include "device/alignment.hpp"
#include "device/channel_sums.hpp"
#include "device/precision.hpp"
#include "lungo/channels.hpp"

namespace lungo {

/// y = rectify(gamma * (x - mean) / sqrt(variance + epsilon) + beta + addend)
struct Normalization {
  ChannelView view;
  float epsilon = 0;
  float slope = 1;     ///< Not negative.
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

  Precision precision = Precision::kFloat32;  ///< Of x, the addend, y and their gradients.
  ChannelSums measured;                       ///< Of x. Without them, it takes a pass of its own.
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

/// `addend` may be null. `y` may be `x` or `addend`.
void normalize(Device& device, const Normalization& norm, const float* x, const float* addend,
               float* y, const NormalizationFactors& factors, const Tensor& scratch);

/// Any that is null is not computed. One of `x` and `addend` may be the output's gradient.
struct NormalizationGradients {
  float* x = nullptr;
  float* addend = nullptr;
  float* gamma = nullptr;  ///< Added to.
  float* beta = nullptr;   ///< Added to.
};

/// Give `y` only if there was an addend and a rectifier. Otherwise its sign is found from `x`,
/// which saves a pass over memory.
void normalize_backward(Device& device, const Normalization& norm, const float* x, const float* y,
                        const float* dy, const NormalizationFactors& factors,
                        const NormalizationGradients& gradients, const Tensor& scratch);

}  // namespace lungo

// Convolutions in whole numbers: bytes without a sign for the input, and with one for the filters.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "device/convolution.hpp"

namespace lungo {

/// A byte b stands for (b - zero_point) * scale.
struct Quantization {
  /// b - zero_point of the nearest one.
  LUNGO_KERNEL float steps_of(float x) const {
    const auto zero = static_cast<float>(zero_point);
    return std::nearbyint(activations::clip(x * (1 / scale), -zero, 255 - zero));
  }

  float scale = 1;
  int zero_point = 0;
};

/// Without VNNI, a CPU adds pairs of products in 16 bits, and saturates. Two of 255 * 64 still fit.
constexpr int kLargestInt8Weight = 64;

LUNGO_KERNEL float whole_weight(float w) {
  return std::nearbyint(activations::clip(w, -kLargestInt8Weight, kLargestInt8Weight));
}

/// The order in which a CPU reads a filter: by tap, and then by channel, in quads of channels.
struct Int8Order {
  /// Such a CPU is a third faster if it may add this many pairs before it widens their sum.
  static constexpr Index kPairsInRun = 4;
  /// It may, if neither the positive nor the negative weights of any run total more than this.
  static constexpr int kLargestRun = 2 * kLargestInt8Weight;

  constexpr Index padded_channels() const { return divide_up(channels, 4) * 4; }
  /// In whole runs.
  constexpr Index quads() const {
    return divide_up(taps * padded_channels(), 4 * kPairsInRun) * kPairsInRun;
  }
  constexpr Index place_of(Index channel, Index tap) const {
    return tap * padded_channels() + channel;
  }
  /// Each run has two, one for either sign. The first two weights of each quad go to one run, and
  /// the last two to another.
  constexpr Index totals() const { return 4 * quads() / kPairsInRun; }
  constexpr Index total_of(Index channel, Index tap, float weight) const {
    const Index place = place_of(channel, tap);
    return place / (4 * kPairsInRun) * 4 + place % 4 / 2 * 2 + (weight < 0 ? 1 : 0);
  }

  /// The most that a run totals, for a filter in Caffe's order.
  float largest_run(std::span<const float> filter) const;

  Index channels = 0;
  Index taps = 0;
};

/// y = scales[channel] * (whole filters * the steps of x) * input.scale + biases[channel]
struct Int8Filters {
  const float* whole = nullptr;  ///< In Caffe's order, and taken through `whole_weight`.
  const float* scales = nullptr;
  const float* biases = nullptr;  ///< May be null.
};

/// For one group, with channels last. Inputs and outputs are float32, and may have gaps.
class Int8Convolver {
 public:
  Int8Convolver() = default;
  Int8Convolver(const Int8Convolver&) = delete;
  Int8Convolver& operator=(const Int8Convolver&) = delete;
  virtual ~Int8Convolver() = default;

  /// What is prepared serves any batch, and any size of the images.
  virtual Index prepared_floats(const Convolution& problem) const = 0;
  virtual void prepare(const Convolution& problem, const Quantization& input,
                       const Int8Filters& filters, float* prepared) const = 0;

  virtual Index workspace_floats(const Convolution& problem) const = 0;
  /// Of the epilogue, it takes the addend and the activation.
  virtual void forward(const Convolution& problem, const Quantization& input, ConstValues x,
                       const float* prepared, const EpilogueOperands& epilogue, MutableValues y,
                       const Tensor& workspace) const = 0;
};

}  // namespace lungo

// A convolution, as the devices take it.
#pragma once

#include <vector>

#include "device/precision.hpp"
#include "lungo/device.hpp"

namespace lungo {

enum class Direction { kForward, kBackwardData, kBackwardWeights };

/// Filters are in Caffe's order: outputs, inputs of a group, then the kernel's axes.
struct Convolution {
  Index batch = 0;
  Index in_channels = 0;
  Index out_channels = 0;
  Index groups = 1;
  // One entry for each spatial axis.
  Shape input;
  Shape output;
  Shape kernel;
  Shape stride;
  Shape pad;
  Shape dilation;
  Layout layout = Layout::kPlanar;

  // The forward direction goes on to: y = rectify(y + bias + addend).
  bool has_bias = false;
  bool has_addend = false;
  float slope = 1;  ///< For negative values, so 1 changes nothing.

  /// By Backend::pack_filters. Only the forward direction reads them.
  bool packed_filters = false;

  // Of x and dx, and of y, dy and the addend. Filters, biases and their gradients are float32,
  // though cuDNN in bf16 rounds all that it writes.
  Precision input_precision = Precision::kFloat32;
  Precision output_precision = Precision::kFloat32;

  constexpr Index input_values() const { return batch * in_channels * input.count(); }
  constexpr Index output_values() const { return batch * out_channels * output.count(); }
  /// The weights of one filter.
  constexpr Index filter_size() const { return in_channels / groups * kernel.count(); }
  constexpr Index weight_floats() const { return out_channels * filter_size(); }

  /// Equal for two problems exactly if one plan serves both.
  std::vector<Index> key(Direction direction) const;
};

/// What the forward direction adds. On the CPU, the addend may be the output itself.
struct Addends {
  const float* bias = nullptr;
  const float* addend = nullptr;
};

/// For a convolver that cannot do it as it writes: the bias, the addend and the rectifier, in
/// place.
void apply_tail(Device& device, const Convolution& problem, Addends addends, float* y);

/// One way to compute convolutions. No tensor is empty, and `workspace` is at least as large as
/// workspace_floats asked for.
class Convolver {
 public:
  Convolver() = default;
  Convolver(const Convolver&) = delete;
  Convolver& operator=(const Convolver&) = delete;
  virtual ~Convolver() = default;

  /// For `lungo time`.
  virtual const char* name() const = 0;
  virtual Index workspace_floats(const Convolution& problem, Direction direction) = 0;

  virtual void forward(const Convolution& problem, const float* x, const float* w, Addends addends,
                       float* y, const Tensor& workspace) = 0;
  /// Overwrites dx.
  virtual void backward_data(const Convolution& problem, const float* dy, const float* w, float* dx,
                             const Tensor& workspace) = 0;
  /// Adds to dw.
  virtual void backward_weights(const Convolution& problem, const float* x, const float* dy,
                                float* dw, const Tensor& workspace) = 0;
};

}  // namespace lungo

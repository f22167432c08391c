// A convolution, as the devices take it.
#pragma once

#include <vector>

#include "device/epilogue.hpp"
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

  // What a library must know of the forward direction's epilogue beforehand.
  bool has_bias = false;
  bool has_addend = false;
  Activation activation;

  bool adds_to_gradient = false;  ///< In place of overwriting dx.
  /// By Backend::pack_filters. Only the forward direction reads them.
  bool packed_filters = false;
  /// `forward`, and on a GPU `backward_data`, is given what Convolver::prepare has made of them.
  bool prepared_filters = false;

  // Of x and dx, and of y, dy and the addend. Filters, biases and their gradients are float32,
  // though cuDNN in bf16 rounds all that it writes.
  DataType input_type = DataType::kFloat32;
  DataType output_type = DataType::kFloat32;

  constexpr Index input_values() const { return batch * in_channels * input.count(); }
  constexpr Index output_values() const { return batch * out_channels * output.count(); }
  /// The weights of one filter.
  constexpr Index filter_size() const { return in_channels / groups * kernel.count(); }
  constexpr Index weight_floats() const { return out_channels * filter_size(); }
  bool has_plain_relu() const {
    const auto* relu = std::get_if<activations::Relu>(&activation);
    return relu != nullptr && relu->slope == 0;
  }

  constexpr ChannelView output_view() const {
    return layout == Layout::kPlanar ? ChannelView{batch, out_channels, output.count()}
                                     : ChannelView{batch * output.count(), out_channels, 1};
  }

  /// Equal for two problems exactly if one plan serves both.
  std::vector<Index> key(Direction direction) const;
};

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
  /// Only Lungo's own take gaps, an epilogue's `scale` and `measured`, and `adds_to_gradient`.
  virtual bool is_own() const { return false; }

  virtual Index workspace_floats(const Convolution& problem, Direction direction) = 0;

  /// For filters that serve several calls: the room for a form of them that it reads faster, or 0.
  virtual Index prepared_floats(const Convolution& /*problem*/) { return 0; }
  virtual void prepare(const Convolution& /*problem*/, const float* /*w*/, float* /*prepared*/) {}

  /// The addend has the gaps of `y`, and on the CPU may be `y` itself.
  virtual void forward(const Convolution& problem, ConstValues x, const float* w,
                       const EpilogueOperands& epilogue, MutableValues y,
                       const Tensor& workspace) = 0;
  virtual void backward_data(const Convolution& problem, ConstValues dy, const float* w,
                             MutableValues dx, const Tensor& workspace) = 0;
  /// Adds to dw.
  virtual void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy,
                                float* dw, const Tensor& workspace) = 0;
};

}  // namespace lungo

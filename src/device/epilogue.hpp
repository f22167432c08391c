// What a convolution, a normalisation or a sum goes on to do to each value as it writes it.
#pragma once

#include "device/channel_sums.hpp"
#include "device/values.hpp"
#include "lungo/activation.hpp"
#include "lungo/channels.hpp"

namespace lungo {

/// y = activation(scale[channel] * x + shift[channel] + addend). Any pointer may be null.
struct EpilogueOperands {
  /// For the result that starts `offset` values later, at this channel.
  EpilogueOperands from(Index channel, Index offset) const {
    return {scale != nullptr ? scale + channel : nullptr,
            shift != nullptr ? shift + channel : nullptr, addend + offset, activation};
  }

  const float* scale = nullptr;
  const float* shift = nullptr;
  ConstValues addend;  ///< Of y's type.
  Activation activation;
  ChannelSums measured;  ///< For a convolver, which adds those of y to them.
};

/// `y` may be `x` or the addend. With an empty epilogue it is a copy, or nothing.
void apply_epilogue(Device& device, const ChannelView& view, ConstValues x,
                    const EpilogueOperands& epilogue, MutableValues y);

/// dx = dy * activations::derivative(value), which may be in place.
void activation_gradient(Device& device, const ChannelView& view, const Activation& activation,
                         ConstValues value, ConstValues dy, MutableValues dx);

struct EpilogueGradients {
  MutableValues x;
  MutableValues addend;   ///< May be null.
  float* bias = nullptr;  ///< Of a bias in x. It is added to, and may be null.
};

/// For an activation whose derivative follows from `y`. The scratch is that of sum_channels.
void epilogue_backward(Device& device, const ChannelView& view, const Activation& activation,
                       const float* scale, ConstValues y, ConstValues dy,
                       const EpilogueGradients& gradients, const Tensor& scratch);

}  // namespace lungo

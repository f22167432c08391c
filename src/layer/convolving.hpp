// What the net asks of the built-in layers that convolve.
#pragma once

#include "device/backend.hpp"
#include "lungo/layer.hpp"

namespace lungo {

class Convolving {
 public:
  virtual ~Convolving() = default;
  /// What computes it, for this first input.
  virtual Convolver& convolver(Device& device, const Shape& input, Layout layout) const = 0;
  /// The layer to run forward once the device has packed weight 0, or null if it cannot.
  virtual std::unique_ptr<Layer> reading_packed_filters(Device& /*device*/, const Shape& /*input*/,
                                                        Layout /*layout*/) const {
    return nullptr;
  }
  /// The layer that saves, last, the ChannelSums of its output, or null if the device cannot.
  virtual std::unique_ptr<Layer> measuring(Device& /*device*/, const Shape& /*input*/,
                                           Layout /*layout*/) const {
    return nullptr;
  }
};

/// It saves a buffer and a pass over memory where a blob fans out.
class GradientAdder {
 public:
  virtual ~GradientAdder() = default;
  /// The answer holds for every shape that the inputs may take.
  virtual bool can_add(const Reservation& reservation) const = 0;
  /// As `backward`, except that it adds to the gradient of input 0.
  virtual void backward_adding(const Context& context) const = 0;
};

}  // namespace lungo

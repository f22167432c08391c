// A convolver that can do more as it writes, which saves passes over memory.
#pragma once

#include "device/channel_sums.hpp"
#include "device/convolution.hpp"

namespace lungo {

class FusingConvolver : public Convolver {
 public:
  /// Either may be null.
  struct Extras {
    const float* scale = nullptr;  ///< Each channel's sums are first multiplied by this.
    ChannelSums measured;          ///< Those of the output are added to these.
  };

  virtual void forward_with(const Convolution& problem, const float* x, const float* w,
                            const Extras& extras, Addends addends, float* y,
                            const Tensor& workspace) = 0;
  /// dx = the gradient + addend, which may be null or dx itself.
  virtual void backward_data_plus(const Convolution& problem, const float* dy, const float* w,
                                  const float* addend, float* dx, const Tensor& workspace) = 0;

  void forward(const Convolution& problem, const float* x, const float* w, Addends addends,
               float* y, const Tensor& workspace) final {
    forward_with(problem, x, w, {}, addends, y, workspace);
  }
  void backward_data(const Convolution& problem, const float* dy, const float* w, float* dx,
                     const Tensor& workspace) final {
    backward_data_plus(problem, dy, w, nullptr, dx, workspace);
  }
};

}  // namespace lungo

// Lets a convolver that knows one precision take activations in either.
#pragma once

#include "device/convolution.hpp"

namespace lungo {

/// What is in the other precision passes through the start of the workspace.
class ConvertingConvolver : public Convolver {
 public:
  ConvertingConvolver(Device& device, Convolver& inner, Precision precision)
      : device_(device), inner_(inner), precision_(precision) {}

  const char* name() const override { return inner_.name(); }
  Index workspace_floats(const Convolution& problem, Direction direction) override;
  void forward(const Convolution& problem, const float* x, const float* w, Addends addends,
               float* y, const Tensor& workspace) override;
  void backward_data(const Convolution& problem, const float* dy, const float* w, float* dx,
                     const Tensor& workspace) override;
  void backward_weights(const Convolution& problem, const float* x, const float* dy, float* dw,
                        const Tensor& workspace) override;

 private:
  class Side;

  Side input_side(const Convolution& problem, const Tensor& workspace) const;
  Side output_side(const Convolution& problem, const Side& input) const;
  Convolution inner_problem(Convolution problem) const;

  Device& device_;
  Convolver& inner_;
  Precision precision_;
};

}  // namespace lungo

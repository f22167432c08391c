// Convolution as a matrix product: any device, any layout, any number of spatial axes.
#pragma once

#include "device/convolution.hpp"

namespace lungo {

/// Each image's `patches` have a row for each input channel and tap, and a column for each output.
void unfold_patches(Device& device, const Convolution& problem, const float* x, float* patches);
/// The gradient of that. It overwrites dx.
void fold_patches(Device& device, const Convolution& problem, const float* patches, float* dx);

class Im2colConvolver : public Convolver {
 public:
  /// It takes as many images at a time as fit in `preferred_floats` of workspace, and at least one.
  Im2colConvolver(Device& device, Index preferred_floats)
      : device_(device), preferred_floats_(preferred_floats) {}
  void prefer(Index floats) { preferred_floats_ = floats; }

  const char* name() const override { return "im2col"; }
  Index workspace_floats(const Convolution& problem, Direction direction) override;
  void forward(const Convolution& problem, ConstValues x, const float* w,
               const EpilogueOperands& epilogue, MutableValues y, const Tensor& workspace) override;
  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override;
  void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy, float* dw,
                        const Tensor& workspace) override;

 private:
  Device& device_;
  Index preferred_floats_;
};

}  // namespace lungo

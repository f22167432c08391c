// The input's gradient, by finding that of each window and adding it to where the window lies.
#pragma once

#include "device/cpu/convolvers/convolvers.hpp"

namespace lungo::cpu {

/// A backward pass multiplies the padding round the output's gradient, and fills its vectors with
/// input channels. This does neither, so it wins on small images and on few channels.
class Scatter {
 public:
  static bool pays(const Crew& crew, const Convolution& problem);

  Scatter(const Crew& crew, const Convolution& problem, ConstValues dx = {}, ConstValues dy = {});

  Index workspace_floats() const;
  void run(const float* dy, const float* w, float* dx, float* workspace) const;

 private:
  Index panel_step() const;
  Index filter_floats() const;
  Index own_floats() const;
  void pack_filters(const float* w, float* panels, float* scratch) const;
  void add_windows(const float* windows, Range pixels, float* dx) const;

  const Kernels& kernels_;
  ConvolutionPass pass_;
  bool adds_;
  Index row_step_;
  Index parts_;
};

}  // namespace lungo::cpu

// Convolutions in bf16 on a CPU with AMX, where oneDNN's are many times as fast as ours.
#pragma once

#include "device/converting_convolver.hpp"
#include "device/cpu/onednn.hpp"

namespace lungo {

class MatrixUnits {
 public:
  /// With `factors` in float32, any CPU takes the same way. `fallback` is in float32.
  MatrixUnits(Device& device, DataType factors, Convolver& fallback)
      : onednn_(make_fusing_onednn_convolver(device)),
        converting_(device, *onednn_, factors, /*writes_float32*/ true),
        fallback_(device, fallback, DataType::kFloat32) {}

  /// By the channels alone, so the same for every batch and size. A grey image would leave the
  /// units nearly empty, and depthwise filters have no product for them.
  static bool take(const Convolution& p) {
    return p.layout == Layout::kChannelsLast && p.groups == 1 && p.in_channels >= 3;
  }

  Convolver& convolver(const Convolution& problem) {
    return onednn_can_compute(problem) ? converting_ : fallback_;
  }

 private:
  std::unique_ptr<Convolver> onednn_;
  ConvertingConvolver converting_;
  ConvertingConvolver fallback_;
};

}  // namespace lungo

// cuDNN writes a filter's gradient with channels last, and it must be added to one in Caffe's
// order. In a training step those of several layers wait, and one kernel then adds them all.
#pragma once

#include "device/elementwise.hpp"
#include "device/gpu.hpp"

namespace lungo::cuda {

class WaitingGradients {
 public:
  explicit WaitingGradients(Backend& device) : device_(device) {}

  /// Where cuDNN is to write one for `dw`, or null if it is too large to wait.
  float* room_for(const Convolution& problem, const float* dw) {
    const Index floats = floats_of(problem);
    if (floats > kFloats) return nullptr;
    if (!memory_) memory_ = device_.allocate(kFloats, "the filters' gradients");
    const auto waiting = std::span(sums_.list).first(sums_.count);
    if (used_ + floats > kFloats || waiting.size() == sums_.list.size() ||
        problem.input_type != sums_.type ||
        std::ranges::count(waiting, dw, &TransposedSums::One::y) > 0) {
      add_all();
    }
    return memory_.get() + used_;
  }

  /// For what has been written there.
  void wait(const Convolution& problem, const TransposedSums::One& sum) {
    sums_.type = problem.input_type;
    sums_.list.at(sums_.count++) = sum;
    used_ += floats_of(problem);
  }

  void add_all() {
    used_ = 0;
    if (sums_.count > 0) add_transposed(device_, std::exchange(sums_, {}));
  }

 private:
  static constexpr Index kFloats = kWaitingGradientsBytes / kFloatBytes;

  static Index floats_of(const Convolution& problem) {
    return aligned(floats_for(problem.weight_floats(), problem.input_type));
  }

  Backend& device_;
  Memory memory_;
  Index used_ = 0;
  TransposedSums sums_;
};

}  // namespace lungo::cuda

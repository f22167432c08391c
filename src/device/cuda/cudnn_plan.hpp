// One call of cuDNN: a convolution with channels last, perhaps with its bias and ReLU.
#pragma once

#include <set>

#include "device/backend.hpp"
#include "device/cuda/descriptor.hpp"

namespace lungo::cuda {

/// Which of cuDNN's engines may be used.
struct EngineRules {
  bool tensor_cores = true;  ///< With float data, these compute in TF32.
  bool deterministic = false;
  Index workspace_bytes = 0;
  std::set<std::pair<GraphKind, Index>> denied;
};

/// Whichever of x, w and y the direction computes is written. Filters have channels last, and all
/// have the problem's type.
struct CudnnOperands {
  const float* x = nullptr;
  const float* w = nullptr;
  const float* y = nullptr;
  const float* bias = nullptr;
  float* workspace = nullptr;
};

class CudnnPlan {
 public:
  /// Up to `most` within the rules, the best first: by cuDNN's heuristics, or else from its
  /// fall-back list. `refusal` is left with the reason against the best that was not taken.
  static std::vector<CudnnPlan> find(cudnnHandle_t cudnn, const Convolution& problem,
                                     GraphKind kind, const EngineRules& rules, int most,
                                     std::string& refusal);

  GraphKind kind() const { return kind_; }
  Index engine() const { return engine_; }
  /// "bf16 forward engine 62, knobs 2=1 14=3"
  std::string name() const;
  bool on_tensor_cores() const;
  /// Whether cuDNN says that its ReLU passes a NaN on.
  bool promises_nan() const;
  /// Rounded up, so that whatever follows the workspace is aligned.
  Index workspace_floats() const;
  /// Tells it from any other that exists.
  const void* identity() const { return plan_.get(); }

  /// Checks every pointer and queues the work. False if cuDNN declines after all.
  bool run(cudnnHandle_t cudnn, const CudnnOperands& operands, std::string& refusal) const;

 private:
  CudnnPlan(Descriptor plan, Descriptor config, const Descriptor& engine, GraphKind kind,
            DataType type);

  Descriptor plan_;
  Descriptor config_;
  GraphKind kind_;
  DataType type_;
  Index engine_;
  std::vector<int> notes_;
  Index workspace_bytes_;
};

}  // namespace lungo::cuda

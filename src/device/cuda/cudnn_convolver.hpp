// Convolution through cuDNN, with a way out of everything that cuDNN declines.
#pragma once

#include <map>

#include "device/backend.hpp"
#include "device/cuda/cudnn_plan.hpp"

namespace lungo::cuda {

/// It tries the whole batch, then ever smaller parts of it, and last `fallback`. The input and
/// the output have one precision, which is also that of the products' factors.
class CudnnConvolver : public Convolver {
 public:
  CudnnConvolver(Backend& device, cudnnHandle_t cudnn, EngineRules rules, Convolver& fallback)
      : device_(device), cudnn_(cudnn), rules_(std::move(rules)), fallback_(fallback) {}

  const char* name() const override { return "cuDNN"; }
  Index workspace_floats(const Convolution& problem, Direction direction) override;
  void forward(const Convolution& problem, ConstValues x, const float* w,
               const EpilogueOperands& epilogue, MutableValues y, const Tensor& workspace) override;
  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override;
  void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy, float* dw,
                        const Tensor& workspace) override;

  Index fallbacks() const { return fallbacks_; }

 private:
  // With neither a plan nor a part, it is the fall-back.
  struct Route {
    std::optional<CudnnPlan> plan;
    Index images_in_part = 0;
  };

  // Whichever of x, w and y the direction computes is written.
  struct Call {
    Convolution problem;
    Direction direction;
    ConstValues x;
    const float* w;
    ConstValues y;
    EpilogueOperands epilogue;
  };

  const Route& route_for(const Convolution& problem, Direction direction);
  std::optional<CudnnPlan> plan_for(const Convolution& problem, Direction direction);

  void run(const Call& call, const Tensor& workspace);
  bool run_plan(const CudnnPlan& plan, const Call& call, const Tensor& workspace);
  void run_in_parts(const Call& call, Index images, const Tensor& workspace);
  void run_fallback(const Call& call, const Tensor& workspace);
  Tensor at_least(Index floats, const Tensor& workspace);

  Backend& device_;
  cudnnHandle_t cudnn_;
  EngineRules rules_;
  Convolver& fallback_;

  std::map<std::vector<Index>, Route> routes_;
  std::map<std::vector<Index>, std::set<Index>> failed_engines_;
  Memory reserve_;
  Index reserve_floats_ = 0;
  Index fallbacks_ = 0;
};

}  // namespace lungo::cuda

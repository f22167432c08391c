// Convolution through cuDNN.
#pragma once

#include "device/cuda/command_queue.hpp"
#include "device/cuda/cudnn_routes.hpp"
#include "device/cuda/waiting_gradients.hpp"

namespace lungo::cuda {

/// What has no route goes to `fallback`. The input and the output have one precision, which is also
/// that of the products' factors.
class CudnnConvolver : public Convolver {
 public:
  CudnnConvolver(Backend& device, CommandQueue& queue, cudnnHandle_t cudnn, CudnnRoutes routes,
                 Convolver& fallback)
      : device_(device),
        queue_(queue),
        cudnn_(cudnn),
        routes_(std::move(routes)),
        fallback_(fallback),
        waiting_(device) {}

  const char* name() const override { return "cuDNN"; }
  Index workspace_floats(const Convolution& problem, Direction direction) override;
  Index prepared_floats(const Convolution& problem) override;
  void prepare(const Convolution& problem, const float* w, float* prepared) override;
  void forward(const Convolution& problem, ConstValues x, const float* w,
               const EpilogueOperands& epilogue, MutableValues y, const Tensor& workspace) override;
  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override;
  void backward_weights(const Convolution& problem, ConstValues x, ConstValues dy, float* dw,
                        const Tensor& workspace) override;

  /// Within a step, `backward_weights` may leave its sum for `finish_gradients`. Steps count from
  /// 1, and the second times the plans of each problem that the first had too.
  void set_step(std::optional<Index> step) {
    step_ = step;
    routes_.close_planning();
  }
  void finish_gradients() { waiting_.add_all(); }

  std::vector<LibraryPlan> plans() const { return routes_.plans(); }
  void adopt(const LibraryPlan& plan);
  Index fallbacks() const { return fallbacks_; }

 private:
  // Whichever of x, w and y the direction computes is written.
  struct Call {
    Convolution problem;
    Direction direction;
    ConstValues x;
    const float* w;
    ConstValues y;
    EpilogueOperands epilogue;
  };

  void run(const Call& call, const Tensor& workspace);
  bool run_route(Route& route, const Call& call, const Tensor& workspace);
  bool run_plan(const CudnnPlan& plan, const Call& call, const CudnnOperands& operands);
  bool passes_nan_on(const CudnnPlan& plan, const Call& call, const CudnnOperands& operands);
  void choose_fastest(Route& route, const Call& call, const CudnnOperands& operands);
  void run_in_parts(const Call& call, Index images, const Tensor& workspace);
  void run_fallback(Call call, Tensor workspace);
  Tensor at_least(Index floats, const Tensor& workspace);

  Backend& device_;
  CommandQueue& queue_;
  cudnnHandle_t cudnn_;
  CudnnRoutes routes_;
  Convolver& fallback_;

  std::optional<Index> step_;
  WaitingGradients waiting_;
  std::map<std::pair<DataType, Index>, bool> nan_verdicts_;  // For each fused engine.
  std::string refusal_;
  Memory reserve_;
  Index reserve_floats_ = 0;
  Index fallbacks_ = 0;
};

}  // namespace lungo::cuda

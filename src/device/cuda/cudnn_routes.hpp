// Which of cuDNN's plans each convolution has, with a way out of everything that cuDNN declines.
#pragma once

#include <map>

#include "device/cuda/cudnn_plan.hpp"

namespace lungo::cuda {

/// With neither a plan nor a part, it is the fall-back.
struct Route {
  const CudnnPlan& plan() const { return plans[chosen]; }

  Convolution problem;
  Direction direction;
  std::vector<CudnnPlan> plans;  ///< Any that are fused come first, and never alone.
  Index images_in_part = 0;
  Index workspace_floats = 0;  ///< That any of the plans can do with.

  int chosen = 0;
  bool has_run = false;
  bool is_settled = false;  ///< Its choice is not to be timed.
};

/// It tries the whole batch, and then ever smaller parts of it.
class CudnnRoutes {
 public:
  CudnnRoutes(cudnnHandle_t cudnn, EngineRules rules, int plans_for_each)
      : cudnn_(cudnn), rules_(std::move(rules)), plans_for_each_(plans_for_each) {}

  Route& of(const Convolution& problem, Direction direction);
  /// Memory has been laid out. A shape that comes up from now on gets one plan, and if it can, one
  /// that needs no more workspace than its larger kin have.
  void close_planning() { is_closed_ = true; }
  /// Strikes off the engine that it has chosen, and forgets it.
  void refuse(const Route& route, const std::string& reason);
  std::vector<LibraryPlan> plans() const;

 private:
  using Key = std::vector<Index>;
  struct Refusals {
    std::set<std::pair<GraphKind, Index>> engines;
    std::string first_reason;
  };

  Route plan(const Convolution& problem, Direction direction, std::string& refusal);
  Route plan_within(Index workspace_bytes, const Convolution& problem, Direction direction,
                    std::string& refusal);

  cudnnHandle_t cudnn_;
  EngineRules rules_;
  int plans_for_each_;
  bool is_closed_ = false;
  std::map<Key, Route> routes_;
  // For problems that differ only in their inputs' sizes: those, and the workspace floats of each.
  std::map<Key, std::vector<std::pair<Index, Index>>> kin_;
  std::map<Key, Refusals> refusals_;
};

inline Convolution with_batch(Convolution problem, Index images) {
  problem.batch = images;
  return problem;
}

}  // namespace lungo::cuda

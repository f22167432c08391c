#include "device/cuda/cudnn_convolver.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/log.hpp"
#include "device/elementwise.hpp"

namespace lungo::cuda {
namespace {

// Many engines index with 32 bits, and those that do not ask for absurd workspaces.
constexpr Index kMostFloats = (Index{1} << 31) - 1;
constexpr Index kFloatsInPart = Index{1} << 28;

bool is_bf16(const Convolution& problem) {
  return problem.input_type == DataType::kBf16;
}

Convolution with_batch(Convolution problem, Index images) {
  problem.batch = images;
  return problem;
}

Index largest_tensor(const Convolution& problem) {
  return std::max(problem.input_values(), problem.output_values());
}

// Parts of a multiple of this many images all start on an aligned boundary.
Index aligned_images(const Convolution& problem) {
  const Convolution one = with_batch(problem, 1);
  const Index values = kPartAlignmentBytes / kFloatBytes * (is_bf16(problem) ? 2 : 1);
  return values / std::gcd(values, std::gcd(one.input_values(), one.output_values()));
}

// Caffe's filters, as matrices whose transposes have channels last.
ChannelView filter_view(const Convolution& p) {
  return {p.out_channels, p.in_channels / p.groups, p.kernel.count()};
}

bool stages_filters(const Convolution& problem, Direction direction) {
  const ChannelView filters = filter_view(problem);
  return direction == Direction::kBackwardWeights || is_bf16(problem) ||
         (filters.channels > 1 && filters.inner > 1);
}

MutableValues written(ConstValues operand) {
  return {const_cast<float*>(operand.words()), operand.type};
}

}  // namespace

std::optional<CudnnPlan> CudnnConvolver::plan_for(const Convolution& problem, Direction direction) {
  if (largest_tensor(problem) > kMostFloats) return std::nullopt;
  EngineRules rules = rules_;
  rules.tensor_cores |= is_bf16(problem);
  const std::set<Index>& failed = failed_engines_[problem.key(direction)];
  rules.denied.insert(failed.begin(), failed.end());

  // cuDNN has no precompiled kernel for a leaky ReLU, and one for bf16 would round the bias.
  if (direction == Direction::kForward && problem.has_bias && problem.has_plain_relu() &&
      !problem.has_addend && !is_bf16(problem)) {
    if (auto fused = CudnnPlan::find(cudnn_, problem, direction, true, rules)) return fused;
  }
  return CudnnPlan::find(cudnn_, problem, direction, false, rules);
}

const CudnnConvolver::Route& CudnnConvolver::route_for(const Convolution& problem,
                                                       Direction direction) {
  std::vector<Index> key = problem.key(direction);
  if (const auto known = routes_.find(key); known != routes_.end()) return known->second;

  Route route{plan_for(problem, direction)};
  const Index unit = aligned_images(problem);
  const Index first_try =
      std::min(divide_up(problem.batch, 2), kFloatsInPart / largest_tensor(with_batch(problem, 1)));
  for (Index units = std::max<Index>(first_try / unit, 1);
       !route.plan && units > 0 && units * unit < problem.batch; units /= 2) {
    const Convolution part = with_batch(problem, units * unit);
    if (std::optional<CudnnPlan> plan = plan_for(part, direction)) {
      routes_.try_emplace(part.key(direction), Route{std::move(plan)});
      route.images_in_part = part.batch;
      break;
    }
  }
  if (!route.plan && route.images_in_part == 0) {
    log_warning_once(
        {.message = fmt::format("cuDNN has no plan for a convolution of {}x{}x{} by a {} kernel, "
                                "so it runs as im2col, which is slower",
                                problem.batch, problem.in_channels, problem.input.str(),
                                problem.kernel.str()),
         .help = "a higher `--workspace_limit`, or a smaller image, may give it one"});
  }
  return routes_.emplace(std::move(key), std::move(route)).first->second;
}

Index CudnnConvolver::workspace_floats(const Convolution& problem, Direction direction) {
  const Route& route = route_for(problem, direction);
  if (route.plan) {
    return route.plan->workspace_floats() +
           (stages_filters(problem, direction)
                ? floats_for(problem.weight_floats(), problem.input_type)
                : 0);
  }
  const Index images = route.images_in_part;
  if (images == 0) return fallback_.workspace_floats(problem, direction);
  const Index rest = problem.batch % images;
  return std::max(workspace_floats(with_batch(problem, images), direction),
                  rest > 0 ? workspace_floats(with_batch(problem, rest), direction) : 0);
}

void CudnnConvolver::forward(const Convolution& problem, ConstValues x, const float* w,
                             const EpilogueOperands& epilogue, MutableValues y,
                             const Tensor& workspace) {
  LUNGO_CHECK(epilogue.addend.address != y.address);
  run({problem, Direction::kForward, x, w, y, epilogue}, workspace);
}

void CudnnConvolver::backward_data(const Convolution& problem, ConstValues dy, const float* w,
                                   MutableValues dx, const Tensor& workspace) {
  run({problem, Direction::kBackwardData, dx, w, dy}, workspace);
}

void CudnnConvolver::backward_weights(const Convolution& problem, ConstValues x, ConstValues dy,
                                      float* dw, const Tensor& workspace) {
  run({problem, Direction::kBackwardWeights, x, dw, dy}, workspace);
}

void CudnnConvolver::run(const Call& call, const Tensor& workspace) {
  while (true) {
    const Route& route = route_for(call.problem, call.direction);
    if (route.images_in_part > 0) return run_in_parts(call, route.images_in_part, workspace);
    const Tensor room = at_least(workspace_floats(call.problem, call.direction), workspace);
    if (!route.plan) return run_fallback(call, room);
    if (run_plan(*route.plan, call, room)) return;

    const std::vector<Index> key = call.problem.key(call.direction);
    if (failed_engines_[key].empty()) {
      log_info(
          fmt::format("cuDNN's engine {} declined a convolution that it had planned; trying others",
                      route.plan->engine()));
    }
    failed_engines_[key].insert(route.plan->engine());
    device_.wait();  // Earlier calls may still be using the plan.
    routes_.erase(key);
  }
}

// The workspace holds cuDNN's own, and then any filters with channels last.
bool CudnnConvolver::run_plan(const CudnnPlan& plan, const Call& call, const Tensor& workspace) {
  const Convolution& problem = call.problem;
  const bool makes_filters = call.direction == Direction::kBackwardWeights;
  float* staged = workspace.data + plan.workspace_floats();
  const float* filters = stages_filters(problem, call.direction) ? staged : call.w;
  if (filters == staged && !makes_filters)
    transpose(device_, filter_view(problem), call.w, {staged, problem.input_type});

  const float* bias = plan.has_bias_and_relu() ? call.epilogue.shift : nullptr;
  if (!plan.run(cudnn_, {call.x.words(), filters, call.y.words(), bias, workspace.data}))
    return false;

  // cuDNN could add by itself, but PyTorch never asks it to, so that path is little used.
  if (makes_filters)
    add_transposed(device_, filter_view(problem), {staged, problem.input_type},
                   written(call.w).as<float>());
  if (call.direction == Direction::kForward && !plan.has_bias_and_relu())
    apply_epilogue(device_, problem.output_view(), call.y, call.epilogue, written(call.y));
  return true;
}

void CudnnConvolver::run_in_parts(const Call& call, Index images, const Tensor& workspace) {
  for (Index first = 0; first < call.problem.batch; first += images) {
    const Convolution before = with_batch(call.problem, first);
    Call part = call;
    part.problem.batch = std::min(images, call.problem.batch - first);
    part.x = call.x + before.input_values();
    part.y = call.y + before.output_values();
    part.epilogue = call.epilogue.from(0, before.output_values());
    run(part, workspace);
  }
}

void CudnnConvolver::run_fallback(const Call& call, const Tensor& workspace) {
  ++fallbacks_;
  switch (call.direction) {
    case Direction::kForward:
      return fallback_.forward(call.problem, call.x, call.w, call.epilogue, written(call.y),
                               workspace);
    case Direction::kBackwardData:
      return fallback_.backward_data(call.problem, call.y, call.w, written(call.x), workspace);
    case Direction::kBackwardWeights:
      return fallback_.backward_weights(call.problem, call.x, call.y, written(call.w).as<float>(),
                                        workspace);
  }
}

// After an engine has declined, its successor may need more than was planned.
Tensor CudnnConvolver::at_least(Index floats, const Tensor& workspace) {
  if (floats <= workspace.count()) return workspace;
  if (floats > reserve_floats_) {
    device_.wait();
    reserve_.reset();
    reserve_floats_ = 0;
    reserve_ = device_.allocate(floats, "a convolution's workspace");
    reserve_floats_ = floats;
  }
  return {reserve_.get(), {reserve_floats_}};
}

}  // namespace lungo::cuda

#include "device/cuda/cudnn_convolver.hpp"

#include <cmath>

#include "base/log.hpp"

namespace lungo::cuda {
namespace {

// The first step has loaded the kernels. After this one, no step waits.
constexpr Index kTimedStep = 2;

// Caffe's filters, as matrices whose transposes have channels last.
ChannelView filter_view(const Convolution& p) {
  return {p.out_channels, p.in_channels / p.groups, p.kernel.count()};
}

// In cuDNN's order and type. None if Caffe's will do.
Index reordered_floats(const Convolution& problem) {
  const ChannelView filters = filter_view(problem);
  const bool differ =
      problem.input_type == DataType::kBf16 || (filters.channels > 1 && filters.inner > 1);
  return differ ? aligned(floats_for(problem.weight_floats(), problem.input_type)) : 0;
}

// After cuDNN's own, the workspace holds a bias in bf16, one of NaN, and then any filters.
Index bias_floats(const Route& route) {
  return route.plans[0].kind() == GraphKind::kFused ? 2 * aligned(route.problem.out_channels) : 0;
}

Index filter_floats(const Convolution& problem, Direction direction) {
  if (direction == Direction::kBackwardWeights)
    return floats_for(problem.weight_floats(), problem.input_type);
  return problem.prepared_filters ? 0 : reordered_floats(problem);
}

Convolution unprepared(Convolution problem) {
  problem.prepared_filters = false;
  return problem;
}

MutableValues written(ConstValues operand) {
  return {const_cast<float*>(operand.words()), operand.type};
}

}  // namespace

Index CudnnConvolver::workspace_floats(const Convolution& problem, Direction direction) {
  const Route& route = routes_.of(problem, direction);
  if (!route.plans.empty())
    return route.workspace_floats + bias_floats(route) + filter_floats(problem, direction);
  const Index images = route.images_in_part;
  if (images == 0) {
    return (problem.prepared_filters ? aligned(problem.weight_floats()) : 0) +
           fallback_.workspace_floats(unprepared(problem), direction);
  }
  const Index rest = problem.batch % images;
  return std::max(workspace_floats(with_batch(problem, images), direction),
                  rest > 0 ? workspace_floats(with_batch(problem, rest), direction) : 0);
}

Index CudnnConvolver::prepared_floats(const Convolution& problem) {
  return reordered_floats(problem);
}

void CudnnConvolver::prepare(const Convolution& problem, const float* w, float* prepared) {
  transpose(device_, filter_view(problem), w, {prepared, problem.input_type});
}

void CudnnConvolver::adopt(const LibraryPlan& plan) {
  Route& route = routes_.of(plan.problem, plan.direction);
  if (plan.rank < std::ssize(route.plans)) route.chosen = plan.rank;
  route.has_run = route.is_settled = true;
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
    Route& route = routes_.of(call.problem, call.direction);
    if (route.images_in_part > 0) return run_in_parts(call, route.images_in_part, workspace);
    const Tensor room = at_least(workspace_floats(call.problem, call.direction), workspace);
    if (route.plans.empty()) return run_fallback(call, room);
    if (run_route(route, call, room)) return;
    queue_.forget();
    device_.wait();  // Earlier calls may still be using the plan.
    routes_.refuse(route, "declined what it had planned, with " + refusal_);
  }
}

bool CudnnConvolver::run_route(Route& route, const Call& call, const Tensor& workspace) {
  const Convolution& problem = call.problem;
  float* bias = workspace.data + route.workspace_floats;
  float* filters = bias + bias_floats(route);
  CudnnOperands operands{call.x.words(), call.w, call.y.words(), bias, workspace.data};

  // A gradient goes to scratch, so the plans can be timed on it. cuDNN could add by itself, but
  // PyTorch never asks it to, so that path is little used.
  const bool makes_filters = call.direction == Direction::kBackwardWeights;
  const bool is_hot = !route.is_settled && route.has_run && step_ == kTimedStep;
  float* waiting = makes_filters && step_ && !is_hot ? waiting_.room_for(problem, call.w) : nullptr;
  if (filter_floats(problem, call.direction) > 0) {
    if (!makes_filters) prepare(problem, call.w, filters);
    operands.w = waiting != nullptr ? waiting : filters;
  }

  if (!std::exchange(route.has_run, true)) {
    while (!passes_nan_on(route.plan(), call, operands)) ++route.chosen;
  }
  if (is_hot) choose_fastest(route, call, operands);
  if (!run_plan(route.plan(), call, operands)) return false;
  if (!makes_filters) return true;

  const TransposedSums::One sum{filter_view(problem), operands.w, written(call.w).words()};
  waiting != nullptr ? waiting_.wait(problem, sum)
                     : add_transposed(device_, {problem.input_type, 1, {sum}});
  return true;
}

// It only overwrites, so it may be repeated.
bool CudnnConvolver::run_plan(const CudnnPlan& plan, const Call& call,
                              const CudnnOperands& operands) {
  CudnnOperands given = operands;
  if (plan.kind() == GraphKind::kFused && call.y.is_bf16()) {
    convert_type(device_, call.problem.out_channels, call.epilogue.shift,
                 written({operands.bias, DataType::kBf16}));
  } else {
    given.bias = plan.kind() == GraphKind::kFused ? call.epilogue.shift : nullptr;
  }
  // The handle has the queue's stream.
  const auto issue = [this, plan, given](cudaStream_t) {
    return plan.run(cudnn_, given, refusal_);
  };
  if (!queue_.submit(key_of('c', plan.identity(), given), issue)) return false;
  if (plan.kind() == GraphKind::kForward)
    apply_epilogue(device_, call.problem.output_view(), call.y, call.epilogue, written(call.y));
  return true;
}

// A ReLU that made 0 of a NaN would hide a fault. The fast engines promise nothing, so each is
// tried once with a bias of NaN.
bool CudnnConvolver::passes_nan_on(const CudnnPlan& plan, const Call& call,
                                   const CudnnOperands& operands) {
  if (plan.kind() != GraphKind::kFused || plan.promises_nan()) return true;
  const auto [verdict, is_new] = nan_verdicts_.try_emplace({call.y.type, plan.engine()}, false);
  if (!is_new) return verdict->second;

  Call trial = call;
  float* nans = written(operands.bias).words() + aligned(call.problem.out_channels);
  fill(device_, call.problem.out_channels, NAN, nans);
  trial.epilogue.shift = nans;
  if (!run_plan(plan, trial, operands)) return false;
  // In bf16, the first float holds the second value in its upper half.
  return verdict->second = std::isnan(device_.to_host(call.y.words(), 1)[0]);
}

void CudnnConvolver::choose_fastest(Route& route, const Call& call, const CudnnOperands& operands) {
  constexpr const char* kTiming = "timing convolutions";
  constexpr int kTimedRuns = 3;
  queue_.forget();
  const Event start = make_event(cudaEventDefault);
  const Event end = make_event(cudaEventDefault);
  float least = INFINITY;
  for (int rank = 0; rank < std::ssize(route.plans); ++rank) {
    const CudnnPlan& plan = route.plans[rank];
    // The first run loads its kernel, and keeps the GPU busy while the others are queued.
    bool runs = passes_nan_on(plan, call, operands) && run_plan(plan, call, operands);
    check(cudaEventRecord(start.get(), queue_.stream()), kTiming);
    for (int run = 0; runs && run < kTimedRuns; ++run) runs = run_plan(plan, call, operands);
    check(cudaEventRecord(end.get(), queue_.stream()), kTiming);
    device_.wait();
    float taken = 0;
    check(cudaEventElapsedTime(&taken, start.get(), end.get()), kTiming);
    if (!runs || taken >= least) continue;
    least = taken;
    route.chosen = rank;
  }
  route.is_settled = true;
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

void CudnnConvolver::run_fallback(Call call, Tensor workspace) {
  ++fallbacks_;
  const Index filters = call.problem.weight_floats();
  if (call.problem.prepared_filters && call.direction != Direction::kBackwardWeights) {
    device_.zero(workspace.data, filters);
    add_transposed(
        device_,
        {call.problem.input_type, 1, {{{filter_view(call.problem), call.w, workspace.data}}}});
    call.w = workspace.data;
    workspace = {workspace.data + aligned(filters), {workspace.count() - aligned(filters)}};
  }
  call.problem = unprepared(call.problem);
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

#include "device/cuda/cudnn_routes.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/log.hpp"
#include "device/alignment.hpp"

namespace lungo::cuda {
namespace {

// Many engines index with 32 bits, and those that do not ask for absurd workspaces.
constexpr Index kMostFloats = (Index{1} << 31) - 1;
constexpr Index kFloatsInPart = Index{1} << 28;

Index largest_tensor(const Convolution& problem) {
  return std::max(problem.input_values(), problem.output_values());
}

// Parts of a multiple of this many images all start on an aligned boundary.
Index aligned_images(const Convolution& problem) {
  const Convolution one = with_batch(problem, 1);
  const Index values = kPartAlignmentBytes / bytes_of(problem.input_type);
  return values / std::gcd(values, std::gcd(one.input_values(), one.output_values()));
}

// cuDNN has no precompiled kernel for a leaky ReLU.
bool can_fuse(const Convolution& problem, Direction direction) {
  return direction == Direction::kForward && problem.has_bias && problem.has_plain_relu() &&
         !problem.has_addend;
}

// Whoever has put the filters in order, the plans are the same.
std::vector<Index> route_key(Convolution problem, Direction direction) {
  problem.prepared_filters = false;
  return problem.key(direction);
}

}  // namespace

Route CudnnRoutes::plan(const Convolution& problem, Direction direction, std::string& refusal) {
  Route best = plan_within(rules_.workspace_bytes, problem, direction, refusal);
  Convolution sizeless = with_batch(problem, 0);
  sizeless.input = {};
  std::vector<std::pair<Index, Index>>& kin = kin_[route_key(sizeless, direction)];
  if (!is_closed_) {
    kin.emplace_back(problem.input_values(), best.workspace_floats);
    return best;
  }
  Index lent = best.workspace_floats;
  for (const auto& [values, floats] : kin)
    lent = values >= problem.input_values() ? std::min(lent, floats) : lent;
  if (lent == best.workspace_floats) return best;
  Route frugal = plan_within(lent * kFloatBytes, problem, direction, refusal);
  const bool will_do =
      !frugal.plans.empty() && (frugal.plan().on_tensor_cores() || !best.plan().on_tensor_cores());
  return will_do ? frugal : best;
}

Route CudnnRoutes::plan_within(Index workspace_bytes, const Convolution& problem,
                               Direction direction, std::string& refusal) {
  const int most = is_closed_ ? 1 : plans_for_each_;
  Route route{problem, direction};
  if (largest_tensor(problem) > kMostFloats) {
    refusal = "a tensor has 2^31 values or more";
    return route;
  }
  EngineRules rules = rules_;
  rules.workspace_bytes = workspace_bytes;
  rules.tensor_cores |= problem.input_type == DataType::kBf16;
  const Refusals& refused = refusals_[route_key(problem, direction)];
  rules.denied.insert(refused.engines.begin(), refused.engines.end());

  if (can_fuse(problem, direction) && rules.tensor_cores) {
    route.plans =
        CudnnPlan::find(cudnn_, problem, GraphKind::kFused, rules, std::max(most - 1, 1), refusal);
  }
  const std::vector<CudnnPlan> plain =
      CudnnPlan::find(cudnn_, problem, static_cast<GraphKind>(direction), rules,
                      route.plans.empty() ? most : 1, refusal);
  if (plain.empty()) route.plans.clear();
  route.plans.insert(route.plans.end(), plain.begin(), plain.end());
  for (const CudnnPlan& one : route.plans)
    route.workspace_floats = std::max(route.workspace_floats, one.workspace_floats());
  route.is_settled = most == 1 || route.plans.size() < 2;
  if (!refused.first_reason.empty()) refusal = refused.first_reason;
  return route;
}

Route& CudnnRoutes::of(const Convolution& problem, Direction direction) {
  Key key = route_key(problem, direction);
  if (const auto known = routes_.find(key); known != routes_.end()) return known->second;

  std::string refusal = "it offers no engine";
  Route route = plan(problem, direction, refusal);
  const Index unit = aligned_images(problem);
  const Index first_try =
      std::min(divide_up(problem.batch, 2), kFloatsInPart / largest_tensor(with_batch(problem, 1)));
  for (Index units = std::max<Index>(first_try / unit, 1);
       route.plans.empty() && units > 0 && units * unit < problem.batch; units /= 2) {
    Route part = plan(with_batch(problem, units * unit), direction, refusal);
    if (part.plans.empty()) continue;
    route.images_in_part = part.problem.batch;
    routes_.try_emplace(route_key(part.problem, direction), part);
    break;
  }
  if (route.plans.empty() && route.images_in_part == 0) {
    log_warning_once(
        {.message = fmt::format("cuDNN has no plan for a convolution of {}x{}x{} by a {} kernel, "
                                "so it runs as im2col, which is slower",
                                problem.batch, problem.in_channels, problem.input.str(),
                                problem.kernel.str()),
         .notes = {fmt::format("for {}, {}", kGraphKindNames.at(static_cast<int>(direction)),
                               refusal)},
         .help = "a higher `--workspace_limit`, a smaller image or less in `--cudnn_deny` may give "
                 "it one"});
  }
  return routes_.emplace(std::move(key), std::move(route)).first->second;
}

void CudnnRoutes::refuse(const Route& route, const std::string& reason) {
  const Key key = route_key(route.problem, route.direction);
  Refusals& refused = refusals_[key];
  if (refused.engines.empty()) {
    refused.first_reason = fmt::format("{} {}", route.plan().name(), reason);
    log_info(fmt::format("cuDNN's {}; trying others", refused.first_reason));
  }
  refused.engines.insert({route.plan().kind(), route.plan().engine()});
  routes_.erase(key);
}

std::vector<LibraryPlan> CudnnRoutes::plans() const {
  std::vector<LibraryPlan> all;
  for (const auto& [key, route] : routes_) {
    for (int rank = 0; rank < std::ssize(route.plans); ++rank) {
      const CudnnPlan& one = route.plans[rank];
      all.push_back({route.problem, route.direction, rank, one.name(), one.on_tensor_cores()});
    }
  }
  return all;
}

}  // namespace lungo::cuda

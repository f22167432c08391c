#include "solvers/learning_rate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "solvers/update_rule.hpp"

namespace lungo {
namespace {

struct PolicyFields {
  std::string name;
  std::vector<const char*> needs;
};

// In the order of Policy.
const std::vector<PolicyFields> kPolicies = {{"fixed", {}},
                                             {"step", {"gamma", "stepsize"}},
                                             {"exp", {"gamma"}},
                                             {"inv", {"gamma", "power"}},
                                             {"multistep", {"gamma"}},
                                             {"poly", {"power"}},
                                             {"sigmoid", {"gamma", "stepsize"}},
                                             {"cosine", {}}};

int find_policy(const Params& solver) {
  const auto name = solver.get<std::string>("lr_policy");
  std::vector<std::string> names;
  for (const PolicyFields& policy : kPolicies) names.push_back(policy.name);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw Error(solver.where("lr_policy"),
                name.empty() ? "the solver has no `lr_policy`"
                             : fmt::format("there is no `lr_policy` called `{}`", name),
                suggest(name, names, "use " + quoted_list(names)));
  }
  const auto index = static_cast<int>(found - names.begin());
  for (const char* field : kPolicies[index].needs) {
    if (solver.has(field) || (name == "multistep" && !solver.has("stepvalue"))) continue;
    throw Error(solver.where("lr_policy"), fmt::format("the `{}` policy needs `{}`", name, field),
                fmt::format("add `{}` to the solver", field));
  }
  return index;
}

// Caffe waits for one `stepvalue` at a time, in the file's order, and drops once in an iteration.
std::vector<Index> drop_iterations(const Params& solver) {
  std::vector<Index> drops;
  for (const Index step : solver.list<int>("stepvalue"))
    drops.push_back(std::max(step, drops.empty() ? 0 : drops.back() + 1));
  return drops;
}

}  // namespace

LearningRate::LearningRate(const Params& solver)
    : policy_(static_cast<Policy>(find_policy(solver))),
      base_(amount_in(solver, "base_lr")),
      gamma_(solver.get<float>("gamma")),
      power_(solver.get<float>("power")),
      least_(amount_in(solver, "min_lr")),
      warmup_factor_(amount_in(solver, "warmup_factor")),
      step_size_(solver.get<int>("stepsize")),
      last_iteration_(solver.get<int>("max_iter")),
      warmup_(solver.get<int>("warmup_iter")),
      drops_(drop_iterations(solver)) {
  if (!solver.has("base_lr")) {
    throw Error(solver.where(), "the solver has no `base_lr`", "set one, such as `base_lr: 0.01`");
  }
  // A sigmoid falls only if its `gamma` is negative, and the other policies have no use for one.
  if (policy_ == Policy::kStep || policy_ == Policy::kMultistep || policy_ == Policy::kExp ||
      policy_ == Policy::kInv) {
    gamma_ = amount_in(solver, "gamma");
  }
  if (policy_ == Policy::kStep && step_size_ < 1) {
    throw Error(solver.where("stepsize"), fmt::format("`stepsize` is {}", step_size_),
                "make it the number of iterations between drops of the learning rate");
  }
}

int LearningRate::drops_at(int iteration) const {
  if (policy_ == Policy::kStep) return iteration / step_size_;
  if (policy_ != Policy::kMultistep) return 0;
  return static_cast<int>(std::ranges::upper_bound(drops_, iteration) - drops_.begin());
}

double LearningRate::policy_at(int iteration) const {
  const double done = std::min(static_cast<double>(iteration) / std::max(last_iteration_, 1), 1.0);
  switch (policy_) {
    case Policy::kFixed:
      break;
    case Policy::kStep:
    case Policy::kMultistep:
      return base_ * std::pow(gamma_, drops_at(iteration));
    case Policy::kExp:
      return base_ * std::pow(gamma_, iteration);
    case Policy::kInv:
      return base_ * std::pow(1 + gamma_ * iteration, -power_);
    case Policy::kPoly:
      return base_ * std::pow(1 - done, power_);
    case Policy::kSigmoid:
      return base_ / (1 + std::exp(-gamma_ * (static_cast<double>(iteration) - step_size_)));
    case Policy::kCosine:
      return least_ + (base_ - least_) * (1 + std::cos(std::numbers::pi * done)) / 2;
  }
  return base_;
}

float LearningRate::at(int iteration) const {
  const double warm = iteration < warmup_ ? static_cast<double>(iteration) / warmup_ : 1;
  return static_cast<float>(policy_at(iteration) * (warmup_factor_ + (1 - warmup_factor_) * warm));
}

}  // namespace lungo

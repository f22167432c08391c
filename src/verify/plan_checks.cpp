// The plans that a GPU's library has made for a net, each on that net's own shape.
#include <fmt/core.h>

#include "verify/seeded_values.hpp"
#include "verify/self_test.hpp"

namespace lungo::verify {
namespace {

// An addend is left out, since cuDNN never sees it.
Array convolve(Backend& device, Convolution problem, Direction direction) {
  problem.prepared_filters = false;
  if (!device.is_gpu()) problem.input_type = problem.output_type = DataType::kFloat32;
  const DataType type = problem.input_type;
  const SeededValues x(device, problem.input_values(), type, 1);
  const SeededValues w(device, problem.weight_floats(), DataType::kFloat32, 2);
  const SeededValues y(device, problem.output_values(), type, 3);
  const SeededValues bias(device, problem.out_channels, DataType::kFloat32, 4);
  const Index floats = device.workspace_floats(problem, direction);
  const Memory workspace = device.allocate(floats, "a check");

  Convolver& convolver = device.convolver(problem);
  const Tensor room{workspace.get(), {floats}};
  if (direction == Direction::kBackwardWeights) {
    convolver.backward_weights(problem, x.values(), y.values(), w.floats(), room);
    return w.read();
  }
  if (direction == Direction::kBackwardData) {
    convolver.backward_data(problem, y.values(), w.floats(), x.values(), room);
    return x.read();
  }
  const EpilogueOperands epilogue{.shift = problem.has_bias ? bias.floats() : nullptr,
                                  .activation = problem.activation};
  convolver.forward(problem, x.values(), w.floats(), epilogue, y.values(), room);
  return y.read();
}

Index work_of(const LibraryPlan& plan) {
  return plan.problem.output_values() * plan.problem.filter_size();
}

}  // namespace

std::vector<LibraryPlan> smallest_for_each_engine(std::vector<LibraryPlan> plans) {
  std::ranges::stable_sort(plans, {}, work_of);
  std::set<std::string> seen;
  std::erase_if(plans, [&](const LibraryPlan& plan) { return !seen.insert(plan.engine).second; });
  return plans;
}

std::vector<SelfCheck> plan_checks(const std::string& subject,
                                   const std::vector<LibraryPlan>& plans) {
  // The plans of a problem are neighbours, and share what the CPU has found.
  const auto expected = std::make_shared<std::pair<std::vector<Index>, Array>>();
  std::vector<SelfCheck> checks;
  for (const LibraryPlan& plan : plans) {
    const Convolution& p = plan.problem;
    const auto run = [plan, expected](Backend& device) -> Arrays {
      if (device.is_gpu()) {
        device.adopt(plan);
        return {{"the result", convolve(device, plan.problem, plan.direction)}};
      }
      if (std::vector<Index> key = plan.problem.key(plan.direction); key != expected->first)
        *expected = {std::move(key), convolve(device, plan.problem, plan.direction)};
      return {{"the result", expected->second}};
    };
    checks.push_back(
        {fmt::format("{}/{}, for {}x{}x{} by {} filters of {}", subject, plan.engine, p.batch,
                     p.in_channels, p.input.str(), p.out_channels, p.kernel.str()),
         run});
  }
  return checks;
}

}  // namespace lungo::verify

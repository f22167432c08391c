#include "train/logs/run_log.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/files.hpp"
#include "base/log.hpp"
#include "train/logs/test_sampler.hpp"
#include "train/snapshot/run_files.hpp"

namespace lungo {
namespace {

constexpr const char* kIdentityFile = "run.id";

std::vector<LayerMemory> memory_by_layer(const Model& model) {
  const Graph& graph = model.net().graph();
  std::vector<LayerMemory> layers;
  for (const Node& node : graph.nodes) {
    LayerMemory& layer = layers.emplace_back(LayerMemory{node.name, node.type});
    for (const WeightId id : node.weights)
      layer.weights += model.weights()[id].shape().count() * kFloatBytes;
    for (const ValueId id : node.outputs) layer.tops += graph.values[id].floats() * kFloatBytes;
  }
  const Plan& plan = model.net().plan();
  const std::vector<Index> live = live_floats(plan);
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    LayerMemory& layer = layers[plan.steps[step].node];
    Index& most = step < plan.forward_steps ? layer.in_forward : layer.in_backward;
    most = std::max(most, live[step] * kFloatBytes);
  }
  return layers;
}

std::vector<ClassCurve> curves_in(const std::vector<Score>& scores) {
  std::vector<ClassCurve> curves;
  for (const Score& score : scores) {
    if (!score.breakdown) continue;
    for (const ClassResult& one : score.breakdown->classes) {
      if (one.precisions.empty()) continue;
      curves.push_back({score.name, one.label, score.breakdown->curve_overlap, one.precisions});
    }
  }
  return curves;
}

}  // namespace

std::string run_of_logs(const std::string& folder) {
  return peek_file(std::filesystem::path(folder) / kIdentityFile);
}

RunLog::RunLog(Solver& solver, const std::string& prefix) : solver_(solver) {
  if (solver.process_group().leads() && keeps_logs(solver.params())) folder_ = prefix + kLogsSuffix;
}

void RunLog::start(const MemoryUse& use, const std::string& run) {
  if (!is_kept()) return;
  first_iteration_ = solver_.iteration();
  const Model& model = solver_.model();
  details_ = {model.net().graph().name, model.device().description(),
              solver_.params().get<int>("max_iter"), use.total(), memory_by_layer(model)};
  run_ = run;
  files_.reset();
  attempt([] {});
}

// A disk that is full now may have room later, so each call tries afresh.
void RunLog::attempt(const std::function<void()>& write) {
  if (!is_kept()) return;
  try {
    if (!files_) {
      files_.emplace(folder_, first_iteration_);
      write_file(std::filesystem::path(folder_) / kIdentityFile, run_, Replaces::locked_file());
      write_details(folder_, details_);
    }
    write();
  } catch (const Error& error) {
    if (std::exchange(has_warned_, true)) return;
    log_warning(error.with_note("training goes on, but its logs and report will have gaps")
                    .diagnostics()
                    .back());
  }
}

void RunLog::add_step(float loss, const std::vector<Score>& scores) {
  const int iteration = solver_.iteration();
  attempt([&] {
    files_->append({.iteration = iteration,
                    .loss = loss,
                    .learning_rate = solver_.learning_rate().at(iteration),
                    .scores = scores});
  });
}

void RunLog::add_loss() {
  if (is_kept() && !solver_.losses().losses().empty()) add_step(solver_.losses().mean(), {});
}

void RunLog::add_test(int test_net, const std::vector<Score>& scores) {
  attempt([&] {
    files_->append({.iteration = solver_.iteration(), .test_net = test_net, .scores = scores});
  });
}

void RunLog::illustrate_test(const std::vector<Score>& scores, const TestSampler& sampler) {
  attempt([&] {
    write_details(folder_, TestDetails{solver_.iteration(), curves_in(scores), sampler.images()});
  });
}

}  // namespace lungo

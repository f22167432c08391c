#include "train/snapshot/best_weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "eval/evaluator.hpp"
#include "runtime/weight_transfer.hpp"
#include "train/snapshot/snapshot.hpp"

namespace lungo {
namespace {

ValueId find_output(const Graph& graph, const std::string& name, const Location& at) {
  std::vector<std::string> names;
  for (const ValueId id : graph.outputs) {
    if (graph.values[id].name == name) return id;
    names.push_back(graph.values[id].name);
  }
  throw Error(
      at, fmt::format("the first test net has no output `{}`", name),
      suggest(name, names, names.empty() ? "remove `keep_best`" : "name " + quoted_list(names)));
}

bool is_loss(const Graph& graph, ValueId id) {
  return graph.values[id].loss_weight > 0 ||
         std::ranges::any_of(graph.nodes, [&](const Node& node) {
           return node.declaration.is_loss && node.outputs[0] == id;
         });
}

}  // namespace

BestWeights::BestWeights(const Solver& solver)
    : output_(solver.params().get<std::string>("keep_best")),
      patience_(Index{solver.params().get<int>("early_stop")} *
                solver.params().get<int>("test_interval")) {
  if (solver.params().get<int>("early_stop") > 0 && (output_.empty() || patience_ == 0)) {
    throw Error(solver.params().where("early_stop"), "`early_stop` has no score to watch",
                "name an output of the test net in `keep_best`, and set `test_interval`");
  }
  if (output_.empty()) return;
  const Location at = solver.params().where("keep_best");
  if (solver.model().size() < 2) {
    throw Error(at, "`keep_best` needs a test, and the solver has none",
                "set `test_iter` and `test_interval`");
  }
  const Graph& graph = solver.model().net(1).graph();
  const ValueId id = find_output(graph, output_, at);
  if (const Shape& shape = graph.values[id].shape; shape.count() != 1 && !is_evaluated(graph, id)) {
    throw Error(
        at, fmt::format("`keep_best` needs one value, but `{}` has shape {}", output_, shape.str()),
        "name an accuracy, a loss or the top of a DetectionEvaluate layer");
  }
  less_is_better_ = is_loss(graph, id);
}

void BestWeights::note_resumed(const StoredRun& run) {
  best_.reset();
  if (output_.empty() || run.best_output != output_) return;
  best_ = run.best_score;
  best_iteration_ = run.best_iteration;
}

void BestWeights::recall(const RunFiles& files) {
  if (output_.empty()) return;
  const std::string& path = files.best_path();
  const std::optional<StoredWeights> file = peek_weights(path);
  if (!file || file->description) best_.reset();  // For a file of 0.1, only the state knows.
  if (const auto& model = file ? file->description : std::nullopt;
      model && model->run == files.id() && model->score_name == output_) {
    best_ = model->score;
    best_iteration_ = model->iteration;
  }
  if (best_)
    log_info(fmt::format("The best {} so far is {:g}, in {}", visible(output_), *best_, path));
}

void BestWeights::note_in(StoredRun& run) const {
  if (!best_) return;
  run.best_output = output_;
  run.best_score = *best_;
  run.best_iteration = best_iteration_;
}

void BestWeights::consider(Solver& solver, const std::vector<Score>& scores, RunFiles& files,
                           ModelDescription description) {
  if (output_.empty() || solver.iteration() == 0) return;
  description.thresholds = thresholds_in(scores);
  const std::vector<double>& values = std::ranges::find(scores, output_, &Score::name)->values;
  if (values.empty() || !std::isfinite(values[0])) return;
  if (!solver.process_group().any(solver.process_group().leads() &&
                                  write_if_better(solver, values[0], files, description)))
    return;
  best_ = values[0];
  best_iteration_ = solver.iteration();
  log_info(fmt::format("Best {} so far: {:g}, at iteration {}. Saved as {}", visible(output_),
                       *best_, best_iteration_, files.best_path()));
}

bool BestWeights::write_if_better(const Solver& solver, double value, RunFiles& files,
                                  ModelDescription description) const {
  if (best_ && (less_is_better_ ? value >= *best_ : value <= *best_)) return false;
  description.run = files.id();
  description.score_name = output_;
  description.score = value;
  try {
    files.make_room_for_best();
    save_weights(solver, refer_to_weights(solver.model()), std::move(description),
                 files.best_path(), Replaces::locked_file());
  } catch (const Error& error) {
    log_warning(
        error.with_note("training goes on without these best weights").diagnostics().back());
    return false;
  }
  return true;
}

bool BestWeights::calls_for_stop(const Solver& solver) const {
  if (patience_ == 0) return false;
  const bool is_overdue = best_ && solver.iteration() - best_iteration_ >= patience_;
  if (!solver.process_group().any(is_overdue && solver.process_group().leads())) return false;
  log_info(fmt::format("Stopping for `early_stop`: {} has not improved since iteration {}",
                       visible(output_), best_iteration_));
  return true;
}

}  // namespace lungo

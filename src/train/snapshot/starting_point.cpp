#include "train/snapshot/starting_point.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "format/run_names.hpp"
#include "train/guard/preflight.hpp"
#include "train/snapshot/recipe.hpp"

namespace lungo {
namespace {

// An entry of the solver's `weights` may itself be a list, with commas.
std::vector<std::string> weights_named_in(const Params& solver, bool must_exist) {
  std::vector<std::string> paths;
  for (int i = 0; i < solver.size("weights"); ++i) {
    const Location named_at = solver.where("weights", i);
    for (const std::string& entry : split_list(solver.path("weights", i))) {
      paths.push_back(resolve_path(entry, solver.where().file->path, named_at));
      if (must_exist) require_path(paths.back(), "weights file", named_at);
    }
  }
  return paths;
}

std::optional<Snapshot> own_newest_snapshot(const Solver& solver, const NamedValues& recipe,
                                            const TrainingOptions& options) {
  const std::string prefix = snapshot_prefix_of(solver.params());
  std::optional<Snapshot> newest = newest_whole_snapshot(prefix);
  if (!newest) {
    log_info(
        fmt::format("There is no whole snapshot {}_iter_N.solverstate: starting afresh", prefix));
    return std::nullopt;
  }
  const std::vector<std::string> files = first_weights_files(solver, options);
  std::ranges::for_each(files, note_input);
  if (!continues_run(solver, recipe, files, *newest, options)) newest.reset();
  return newest;
}

}  // namespace

std::vector<std::string> first_weights_files(const Solver& solver, const TrainingOptions& options) {
  return options.weights.empty() ? weights_named_in(solver.params(), false) : options.weights;
}

MatchedWeights first_weights(const Solver& solver, const TrainingOptions& options) {
  const auto paths =
      options.weights.empty() ? weights_named_in(solver.params(), true) : options.weights;
  MatchedWeights matched = match_weights(solver.model(), paths, options.on_mismatch);
  if (!paths.empty()) log_report(matched.report);
  // A script loads its weights later.
  if (!solver.model().net().graph().interactive) check_first_weights(solver, matched);
  return matched;
}

std::optional<Snapshot> snapshot_to_resume(const Solver& solver, const NamedValues& recipe,
                                           const TrainingOptions& options) {
  std::string path = options.snapshot;
  if (path == kNewestSnapshot) {
    std::optional<Snapshot> newest;
    if (solver.process_group().leads()) newest = own_newest_snapshot(solver, recipe, options);
    path = solver.process_group().leaders(newest ? newest->path : "");
    if (newest) return newest;
  }
  if (path.empty()) return std::nullopt;
  Snapshot named(path);
  require_same_training(solver, named);
  return named;
}

}  // namespace lungo

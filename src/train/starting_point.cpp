#include "train/starting_point.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "train/preflight.hpp"
#include "train/snapshot_folder.hpp"

namespace lungo {
namespace {

// An entry of the solver's `weights` may itself be a list, with commas.
std::vector<std::string> weights_named_in(const Params& solver) {
  std::vector<std::string> paths;
  for (int i = 0; i < solver.size("weights"); ++i) {
    const Location named_at = solver.where("weights", i);
    for (const std::string& entry : split_list(solver.path("weights", i))) {
      paths.push_back(resolve_path(entry, solver.where().file->path, named_at));
      require_path(paths.back(), "weights file", named_at);
    }
  }
  return paths;
}

}  // namespace

MatchedWeights first_weights(const Solver& solver, const TrainingOptions& options) {
  const auto paths = options.weights.empty() ? weights_named_in(solver.params()) : options.weights;
  MatchedWeights matched = match_weights(solver.model(), paths, options.on_mismatch);
  if (!paths.empty()) log_report(matched.report);
  // A script loads its weights later.
  if (!solver.model().net().graph().interactive) check_first_weights(solver, matched);
  return matched;
}

std::optional<Snapshot> snapshot_to_resume(const Solver& solver, const std::string& asked) {
  const std::string prefix = snapshot_prefix_of(solver.params());
  if (asked.empty()) {
    if (const std::vector<SnapshotFiles> earlier = list_snapshots(prefix); !earlier.empty()) {
      log_info(
          fmt::format("Starting afresh beside an earlier run's {}. `--snapshot=auto` takes the "
                      "highest iteration of either run",
                      earlier.front().state));
    }
    return std::nullopt;
  }
  if (asked != kNewestSnapshot) return Snapshot(asked);
  Team& team = solver.team();
  std::optional<Snapshot> newest;
  if (team.leads()) {
    remove_unfinished_files(prefix + "_iter_");
    newest = newest_whole_snapshot(solver);
  }
  const std::string path = team.leaders(newest ? newest->path : "");
  if (newest) return newest;
  if (!path.empty()) return Snapshot(path);
  log_info(
      fmt::format("There is no whole snapshot {}_iter_N.solverstate: starting afresh", prefix));
  return std::nullopt;
}

}  // namespace lungo

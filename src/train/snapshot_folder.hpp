// Where a solver's snapshots lie, and which of them are kept.
#pragma once

#include "train/solver.hpp"

namespace lungo {

/// Without `snapshot_prefix`, or with a folder for one, snapshots are named after the solver file.
std::string snapshot_prefix_of(const Params& solver);

/// Proves that snapshots could be written, so that a run cannot fail at its end. Creates nothing.
void check_snapshot_settings(const Solver& solver);

/// Whether it asks for any snapshot, or for the best weights.
bool saves_weights(const Params& solver);

/// Renames `a.b`, if it is there, to `a.earlier.b` or `a.earlier2.b` and so on: a command that is
/// run again without `--snapshot` must not cost a finished run its results. `what` is a plural.
void set_aside(const std::string& path, std::string_view what);

struct SnapshotFiles {
  SnapshotFiles(const std::string& prefix, int at);
  void remove() const;

  int iteration;
  std::string weights;
  std::string state;
};

/// The file that `average_decay` adds.
std::string average_beside(const std::string& weights_path);

/// Those that have a state, newest first.
std::vector<SnapshotFiles> list_snapshots(const std::string& prefix);

/// Leaves the newest `kept` of those up to `iteration`. Later ones are another run's, and stay.
void remove_old_snapshots(const std::string& prefix, int iteration, int kept);

}  // namespace lungo

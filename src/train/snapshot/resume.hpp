// Puts a solver where a snapshot's was. The snapshot may be Caffe's.
#pragma once

#include "format/stored_files.hpp"
#include "train/solver.hpp"

namespace lungo {

/// One that has been read through, and found whole.
struct Snapshot {
  /// Throws Error if either of its files is missing, damaged or of another kind.
  explicit Snapshot(const std::string& state_path);

  std::string path;
  std::string weights_path;
  StoredState state;  ///< Its history has shapes and no values.

  std::optional<MemoryChoices> memory_choices() const;
};

/// It warns of each newer one that is not whole.
std::optional<Snapshot> newest_whole_snapshot(const std::string& prefix);

/// Throws Error for a snapshot of another net, kind of solver or order of classes.
void require_same_training(const Solver& solver, const Snapshot& snapshot);

/// Allocates the solver.
void resume(Solver& solver, const Snapshot& snapshot);

}  // namespace lungo

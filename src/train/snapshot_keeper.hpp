// A run's snapshots: who writes them, what a failure costs, and which are kept.
#pragma once

#include "train/resume.hpp"

namespace lungo {

/// Only the first worker's writes anything, except in `rescue`.
class SnapshotKeeper {
 public:
  SnapshotKeeper(Solver& solver, const BestWeights& best);

  void note_resumed(const Snapshot& snapshot);
  /// Call before an update that a snapshot follows, for `snapshot_diff`.
  void before_update();

  /// Unless this iteration is saved already.
  void save();
  /// For a script, which may have changed the weights since.
  void save_again() {
    iteration_.reset();
    save();
  }
  /// A disk that is full now may have room by the next snapshot, so this only warns.
  void try_to_save();
  /// For a worker that has failed. It removes no older snapshot, and returns the state's path.
  std::string rescue();
  /// Tells the latest state of a later, better test.
  void note_best();

 private:
  void write();

  Solver& solver_;
  const BestWeights& best_;
  std::string prefix_;
  std::optional<StoredWeights> before_;
  int before_iteration_ = 0;

  // Of the latest snapshot.
  std::optional<int> iteration_;
  std::string state_path_;
  bool is_caffes_ = false;
};

}  // namespace lungo

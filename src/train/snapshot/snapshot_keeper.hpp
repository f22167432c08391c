// A run's snapshots: who writes them, what a failure costs, and which are kept.
#pragma once

#include "train/snapshot/best_weights.hpp"
#include "train/snapshot/layer_states.hpp"
#include "train/snapshot/resume.hpp"

namespace lungo {

/// Every worker makes the same calls. Only the first writes anything, except in `rescue`.
class SnapshotKeeper {
 public:
  /// The arguments outlive it.
  SnapshotKeeper(Solver& solver, RunFiles& files, const BestWeights& best,
                 const ModelDescription& description, const NamedValues& recipe)
      : solver_(solver), files_(files), best_(best), description_(description), recipe_(recipe) {}

  /// For a file that the user has named, whose snapshot `keep_last` then leaves.
  void spare(const std::string& path) { spared_.push_back(path); }
  void remember(std::string settings) { settings_ = std::move(settings); }
  void note_resumed(const Snapshot& snapshot);
  void after_step();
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

 private:
  void write(LayerStates states);
  bool has_diverged(float loss) const;
  bool is_spared(const SnapshotFiles& files) const;
  void remove_old_snapshots() const;

  Solver& solver_;
  RunFiles& files_;
  const BestWeights& best_;
  const ModelDescription& description_;
  const NamedValues& recipe_;
  std::optional<StoredWeights> before_;
  int before_iteration_ = 0;
  std::optional<float> first_loss_;
  std::optional<float> lowest_loss_;
  std::vector<std::string> spared_;
  std::string settings_;

  // Of the latest snapshot.
  std::optional<int> iteration_;
  std::string state_path_;
};

}  // namespace lungo

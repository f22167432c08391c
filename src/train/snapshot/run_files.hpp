// The names that a run writes under: it locks them, and moves aside what another has left there.
#pragma once

#include <set>

#include "base/file_lock.hpp"
#include "format/run_names.hpp"
#include "format/stored_files.hpp"
#include "train/solver.hpp"

namespace lungo {

/// Whether it asks for any snapshot, or for the best weights.
bool saves_weights(const Params& solver);
/// Not a run that saves nothing and names no `snapshot_prefix`, which has no place for them.
bool keeps_logs(const Params& solver);

/// Only the first worker's locks or moves anything. What is set aside gets a mark in its name, as
/// in PREFIX.earlier2_iter_10.caffemodel, and is never removed.
class RunFiles {
 public:
  explicit RunFiles(const Solver& solver);

  const std::string& prefix() const { return prefix_; }
  const std::string& id() const { return id_; }
  /// best.caffemodel, unless another living run in the folder has that name.
  const std::string& best_path() const { return best_path_; }

  /// Throws Error if another process trains under the prefix. It creates no folder.
  void lock_if_there();
  /// On every worker, once the solver is allocated. `resumed_at` is the iteration of the snapshot,
  /// if there is one, and `id` its identity, if it has one.
  void identify(const std::string& id, std::optional<int> resumed_at, const NamedValues& recipe);

  /// Locks the names, clears them of all but the run's own past, and takes back its best weights.
  void claim();
  /// Claims, and also sets aside whatever else has come under these names since.
  void make_room_for(const SnapshotFiles& files);
  void make_room_for_best();
  /// Whether the prefix is this job's to write under, on any worker.
  bool is_claimed() const { return is_claimed_; }

  bool is_own(const SnapshotFiles& files) const;

 private:
  void lock();
  void choose_best_path();
  std::string free_mark() const;
  std::vector<SnapshotFiles> snapshots_in_the_way() const;
  void set_aside_snapshots(const std::vector<SnapshotFiles>& snapshots, const std::string& mark,
                           bool keeps_inputs);
  void set_aside_logs(const std::string& mark) const;
  void set_aside_best(const std::string& mark) const;
  void take_back_best() const;
  bool is_own_best(const std::string& path) const;

  const Solver& solver_;
  std::string prefix_;
  std::string best_path_;
  std::string id_;
  std::string mark_;  // Of what the claim has set aside.
  std::optional<int> resumed_at_;
  bool is_claimed_ = false;
  std::set<std::string> displaced_runs_;
  std::shared_ptr<FileLock> lock_;
  std::shared_ptr<FileLock> best_lock_;
};

}  // namespace lungo

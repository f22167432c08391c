// What a run's files are called.
#pragma once

#include <string>
#include <vector>

#include "lungo/params.hpp"

namespace lungo {

// In a folder that `lungo new` or `lungo import` has made.
constexpr const char* kNetFile = "net.prototxt";
constexpr const char* kSolverFile = "solver.prototxt";
constexpr const char* kImportedWeightsFile = "net.caffemodel";
/// Beside the snapshots.
constexpr const char* kBestWeightsFile = "best.caffemodel";

/// Without `snapshot_prefix`, or with a folder for one, snapshots are named after the solver file.
std::string snapshot_prefix_of(const Params& solver);

struct SnapshotFiles {
  SnapshotFiles(const std::string& prefix, int at);
  /// The state is the last.
  std::vector<std::string> all() const;

  int iteration;
  std::string weights;
  std::string state;
};

/// The file that `average_decay` adds.
std::string ema_beside(const std::string& weights_path);

/// Those of which any file is there, newest first.
std::vector<SnapshotFiles> list_snapshots(const std::string& prefix);

}  // namespace lungo

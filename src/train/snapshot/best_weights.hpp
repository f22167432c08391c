// A solver's `keep_best` and `early_stop`: the weights that have tested best so far.
#pragma once

#include "eval/score.hpp"
#include "format/stored_files.hpp"
#include "train/snapshot/run_files.hpp"

namespace lungo {

class BestWeights {
 public:
  /// Throws Error unless `keep_best` is absent, or names one value that the first test net gives.
  explicit BestWeights(const Solver& solver);

  /// Takes what a resumed state says, until `recall` has seen the file.
  void note_resumed(const StoredRun& run);
  /// Once the files are claimed: the score to beat is the file's, and none if that is gone.
  void recall(const RunFiles& files);
  void note_in(StoredRun& run) const;

  /// After a test of the first test net, on every worker. The first writes the weights.
  void consider(Solver& solver, const std::vector<Score>& scores, RunFiles& files,
                ModelDescription description);
  /// After that, on every worker: whether `early_stop` tests have brought nothing better.
  bool calls_for_stop(const Solver& solver) const;

 private:
  bool write_if_better(const Solver& solver, double value, RunFiles& files,
                       ModelDescription description) const;

  std::string output_;
  Index patience_;  // In iterations.
  bool less_is_better_ = false;
  std::optional<double> best_;
  int best_iteration_ = 0;
};

}  // namespace lungo

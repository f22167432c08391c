// A whole training run: steps, tests, snapshots and the log.
#pragma once

#include "eval/scoring.hpp"
#include "runtime/weight_transfer.hpp"
#include "train/signals.hpp"
#include "train/solver.hpp"

namespace lungo {

/// Resumes if this run has a whole snapshot, and otherwise starts afresh.
constexpr const char* kNewestSnapshot = "auto";

/// Between two steps.
struct TrainingStatus {
  int iteration = 0;
  int last_iteration = 0;
  Index steps_in_epoch = 1;
  std::function<float()> recent_loss;
  std::vector<Score> scores;  ///< Of the first test net, if it has been tested at this iteration.

  bool ends_epoch() const { return iteration % steps_in_epoch == 0 || iteration == last_iteration; }
};

struct TrainingOptions {
  std::vector<std::string> weights;  ///< To start from, in place of the solver's `weights`.
  OnMismatch on_mismatch = OnMismatch::kRefuse;
  std::string snapshot;  ///< To resume from, or kNewestSnapshot.
  SignalEffect on_interrupt = SignalEffect::kStop;
  SignalEffect on_hangup = SignalEffect::kSnapshot;
  std::optional<Index> memory_limit;
  std::optional<std::uint64_t> seed;  ///< For a solver without a `random_seed`.
  /// Asked between steps and between a test's batches. True has the effect of a signal to stop.
  std::function<bool()> is_interrupted;
  /// With kNewestSnapshot: start afresh if anything has changed since, in place of asking.
  bool overwrite = false;
  /// With kNewestSnapshot: the user means the run that is there, so only `overwrite` starts afresh.
  bool continues = false;
  std::string settings;  ///< Of --set, for the snapshots to remember.
  /// The first worker calls it after each step and its tests. False has the effect of a signal to
  /// stop.
  std::function<bool(const TrainingStatus&)> listener;
};

struct TrainingResult {
  bool stopped_early = false;  ///< By a signal.
  Index skipped_steps = 0;
  std::vector<Score> scores;  ///< Of the first test net, at its latest test.
};

/// What `train` checks before its first step from iteration 0. It allocates and creates nothing.
void check_training(const Solver& solver, const TrainingOptions& options);

/// Fits and allocates the solver, and trains until `max_iter`, `early_stop` or a signal.
TrainingResult train(Solver& solver, const TrainingOptions& options);

/// The same in as many calls as a script likes. It leaves signals to the script.
class ScriptedTraining {
 public:
  /// Fits and allocates the solver.
  ScriptedTraining(Solver& solver, const TrainingOptions& options);
  ScriptedTraining(const ScriptedTraining&) = delete;
  ScriptedTraining& operator=(const ScriptedTraining&) = delete;
  ~ScriptedTraining();

  /// With the tests and snapshots that fall due, and whatever `max_iter` is.
  void step(int count);
  TrainingResult finish();
  void snapshot();
  void resume(const std::string& state_path);

 private:
  struct Run;
  std::unique_ptr<Run> run_;
};

}  // namespace lungo

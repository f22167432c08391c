// What a run leaves in PREFIX.logs, for scripts, TensorBoard and `lungo report`.
#pragma once

#include "train/logs/details.hpp"
#include "train/logs/log_files.hpp"
#include "train/solver.hpp"

namespace lungo {

class TestSampler;

/// The identity of the run that wrote them, or nothing if they do not say.
std::string run_of_logs(const std::string& folder);

/// Only the first worker's writes anything. What cannot be written is lost, with a warning.
class RunLog {
 public:
  RunLog(Solver& solver, const std::string& prefix);

  bool is_kept() const { return !folder_.empty(); }

  /// Once the solver is at its first iteration, and the run with this identity has claimed its
  /// files.
  void start(const MemoryUse& use, const std::string& run);

  // All of these are for the solver's present iteration.
  void add_step(float loss, const std::vector<Score>& scores);
  /// The loss so far, if there is any. It waits for a GPU, so it is for where a test does too.
  void add_loss();
  void add_test(int test_net, const std::vector<Score>& scores);
  /// Replaces the curves and images of the test before.
  void illustrate_test(const std::vector<Score>& scores, const TestSampler& sampler);

 private:
  void attempt(const std::function<void()>& write);

  Solver& solver_;
  std::string folder_;
  std::string run_;
  int first_iteration_ = 0;
  RunDetails details_;
  std::optional<LogFiles> files_;
  bool has_warned_ = false;
};

}  // namespace lungo

// What the log says of training steps: their loss, their speed and their waits for data.
#pragma once

#include <chrono>

#include "train/logs/run_log.hpp"

namespace lungo {

/// Every worker calls it alike.
class StepLog {
 public:
  StepLog(Solver& solver, RunLog& run_log);

  /// Caffe's lines, after a step's gradients. Another follows if the data has been slow.
  void show_step();
  /// Of the last few steps. A GPU is asked only once in a while, since it must then catch up.
  float recent_loss();
  /// Of the whole run.
  void show_summary(Index skipped_steps) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Mark {
    int iteration;
    Clock::time_point time;
    double seconds_waited;
  };

  Mark now() const;
  double waiting_percent(const Mark& from, const Mark& to) const;

  Solver& solver_;
  RunLog& run_log_;
  Mark start_;
  Mark shown_;
  float recent_loss_ = 0;
  Clock::time_point asked_;
};

}  // namespace lungo

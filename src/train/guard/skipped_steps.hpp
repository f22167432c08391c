// Tells the user of the steps that the guard has skipped, and of where each went wrong.
#pragma once

#include "runtime/data_position.hpp"
#include "train/solver.hpp"

namespace lungo {

/// Where a run stood before a step.
struct StepStart {
  int iteration = 0;
  DataPositions places;
};

/// The run has met `skip_limit`. The weights are those of `last_good`.
class TooManySkips : public Error {
 public:
  TooManySkips(const Error& error, StepStart last_good)
      : Error(error), last_good_(std::move(last_good)) {}
  const StepStart& last_good() const { return last_good_; }

 private:
  StepStart last_good_;
};

class SkippedSteps {
 public:
  explicit SkippedSteps(Solver& solver) : solver_(solver) {}

  /// After each update. On the CPU it reviews at once, and on a GPU when the guard's memory is
  /// full.
  void add(StepStart step);
  /// Waits for the device. It runs each skipped step again, to name its first layer and records
  /// that are not finite. Throws TooManySkips.
  void review();
  /// The same after the last step, where two skips in a row are enough, or no step that succeeded.
  void finish();

  // As of the latest review.
  Index count() const { return count_; }
  bool includes_latest_step() const { return in_a_row_ > 0; }

 private:
  Diagnostic explain(const StepStart& step);
  [[noreturn]] void give_up() const;

  Solver& solver_;
  std::vector<StepStart> unreviewed_;
  Index count_ = 0;
  bool has_good_step_ = false;

  // Of the skipped steps since the last good one.
  int in_a_row_ = 0;
  StepStart first_in_row_;
  Diagnostic first_cause_;
};

}  // namespace lungo

// The forward passes of one test. Workers take its batches in turn, and each gets all the results.
// A detector's test sees each image once.
#pragma once

#include "eval/evaluator.hpp"
#include "layer/detection_states.hpp"
#include "runtime/data_position.hpp"

namespace lungo {

/// For each output of the net, as if the batch had run in one micro-batch.
struct BatchScores {
  Index index = 0;
  std::vector<Score> scores;  ///< Without values, for an output that has an evaluator.
  std::vector<std::vector<double>> counts;  ///< As Net::read_counts gives them.
};

class TestPasses {
 public:
  /// If `batches` are enough for a detector's whole set, the data starts again at its beginning,
  /// and those that would only repeat images are left out.
  TestPasses(Net& net, Index batches, const ScoringOptions& options);

  Index batches_done() const { return done_; }
  bool is_done() const { return done_ == batches_; }
  /// A batch for each worker, while there are any.
  std::vector<BatchScores> next_round();
  /// `means` has a score for each output. Those of evaluated outputs are replaced.
  std::vector<Score> with_evaluations(std::vector<Score> means) const;

 private:
  // Of one output in one batch. For an evaluator, `values` are its findings.
  struct Reading {
    std::vector<double> values;
    std::vector<double> counts;
  };

  std::vector<Reading> run_batch(Index batch);
  void tell_followers(Index position, Index rows);
  void add_micro_batch(std::size_t output, bool is_first, Reading& reading);
  BatchScores take(Index batch, std::span<const double> packed);
  DataPosition position_after_test() const;

  Net& net_;
  Index batches_;
  Index done_ = 0;
  DataPosition start_;
  const FeedSpec* source_ = nullptr;
  std::optional<Index> end_;  // Of the set, as a position of the first feed.
  std::vector<BatchInSet*> followers_;
  std::vector<std::unique_ptr<Evaluator>> evaluators_;
};

}  // namespace lungo

// Scores a net's outputs over many batches: by their means, or by an evaluator.
#pragma once

#include <functional>

#include "eval/evaluator.hpp"

namespace lungo {

/// The outputs of the latest pass.
std::vector<Score> read_scores(Net& net);

/// The mean over `batches` passes, as in Caffe. `after_batch` is told how many are done, and
/// returns false to give up, which gives no scores.
std::optional<std::vector<Score>> score_batches(Net& net, Index batches,
                                                const ScoringOptions& options,
                                                const std::function<bool(Index)>& after_batch);

/// For a net built with `one_epoch`: how many batches that takes, or 1 if it reads no dataset.
Index batches_in_epoch(const Net& net);
/// For such a net. Throws Error if a layer cannot take the smaller last batch.
void require_last_batch_to_fit(const Graph& graph);
/// As score_batches, for such a net: every record counts the same, even in a smaller last batch.
std::optional<std::vector<Score>> score_epoch(Net& net, Index most_batches,
                                              const ScoringOptions& options,
                                              const std::function<bool(Index)>& after_batch);

/// The SSD fork's lines: "class1: 0.85".
void log_class_results(const std::vector<Score>& scores);
/// Caffe's lines: "    Test net output #0: accuracy = 0.9". `role` is "Train" or "Test".
void log_scores(const char* role, const std::vector<Score>& scores);

/// From `eval_type` and `ap_version`. Throws Error for a value that neither can have.
ScoringOptions scoring_options_in(const Params& solver);

}  // namespace lungo

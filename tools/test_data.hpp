// Scores a trained model on its own test data, or on that of `--data`.
#pragma once

#include <gflags/gflags.h>

#include "base/temporary_folder.hpp"
#include "eval/scoring.hpp"
#include "predict/trained_model.hpp"
#include "report/tested_model.hpp"

DECLARE_bool(analysis);

namespace lungo::tool {

/// `own`, followed by `--data` and those of its flags that the model does not settle.
std::vector<std::string> with_test_data_flags(std::vector<std::string> own);
/// Throws UsageError for one of those flags without `--data`.
void check_test_data_flags();

/// That of its run, if the weights still lie there. Otherwise it is empty.
std::string training_database(const TrainedModel& model);

/// The model's net, reading that data, which may be converted into `scratch`. Throws Error if there
/// is none, or if it is not such as the model was trained on.
Params net_with_test_data(const TrainedModel& model, std::optional<TemporaryFolder>& scratch);
/// Throws Error if the net has inputs that only a caller could fill.
void require_data_layers(const Graph& graph);

/// From `--ap_version`, or else as the model was tested in training.
ScoringOptions scoring_options_for(const TrainedModel& model);

/// Without a count of batches, each record counts once.
std::vector<Score> score_net(const Params& net, const std::vector<std::string>& weights,
                             Backend& device, const ScoringOptions& scoring,
                             std::optional<Index> batches);

struct AnalysedTest {
  std::vector<Score> scores;
  /// Nothing, unless the net classifies or detects in stored images.
  std::optional<report::TestedModel> tested;
};
/// Scores each record once, and looks at the mistakes. `net` has the model's test data.
AnalysedTest test_and_analyse(const TrainedModel& model, const Params& net, Backend& device);

}  // namespace lungo::tool

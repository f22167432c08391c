#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "flags.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "test_data.hpp"

namespace lungo::tool {
namespace {

void run_test(const Arguments& arguments) {
  check_test_data_flags();
  std::optional<Index> batches;
  if (flag_was_given("iterations")) batches = FLAGS_iterations;
  if (batches.value_or(1) < 1) throw UsageError("`--iterations` must be 1 or more");
  if (batches && flag_was_given("analysis") && FLAGS_analysis)
    throw UsageError("`--analysis` takes each record once", "leave out `--iterations`");
  if (chosen_phase() == Phase::kTrain) throw UsageError("`lungo test` runs the TEST phase");

  const TrainedModel trained = only_model(arguments);
  const std::unique_ptr<Backend> device = open_device(device_options());
  std::optional<TemporaryFolder> scratch;
  const Params net = net_with_test_data(trained, scratch);
  // Caffe's form of the command prints only what Caffe's does.
  const bool analyses =
      flag_was_given("analysis") ? FLAGS_analysis : FLAGS_model.empty() && !batches;
  const auto [scores, tested] =
      analyses ? test_and_analyse(trained, net, *device)
               : AnalysedTest{score_net(net, trained.weights, *device, scoring_options_for(trained),
                                        batches)};
  if (FLAGS_json) {
    auto result = with_breakdowns({{"outputs", scores_as_json(scores)}}, scores);
    if (tested) result["analysis"] = as_json(tested->analysis);
    return print_json(result);
  }
  for (const Score& output : scores) {
    for (const double value : output.values) fmt::print("{} = {:g}\n", visible(output.name), value);
    if (!output.breakdown) continue;
    for (const std::string& line : output.breakdown->lines()) fmt::print("  {}\n", line);
  }
  if (!tested) return;
  fmt::print("\n");
  for (const std::string& line : summary_lines(tested->analysis)) fmt::print("{}\n", line);
  fmt::print("\n`lungo report` shows these in pictures.\n");
}

const RegisterVerb kTest(
    {.name = "test",
     .summary = "Scores a trained net, and says what its mistakes are.",
     .synopsis = "RUN | MODEL_FILE | --model=FILE --weights=FILE [--data=DATASET] [--iterations=N]",
     .example = "lungo test run --data=other_images",
     .flags = with_net_flags(with_test_data_flags({"model", "weights", "iterations", "ap_version",
                                                   "phase", "analysis", "overwrite"})),
     .max_arguments = 1,
     .run = run_test});

}  // namespace
}  // namespace lungo::tool

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "flags.hpp"
#include "graph/weight_transfer.hpp"
#include "net_flags.hpp"

DEFINE_string(ap_version, "Integral",
              "A detector's average precision: 11point, MaxIntegral or Integral");

namespace lungo::tool {
namespace {

ScoringOptions scoring_options() {
  if (const auto version = ap_version_named(FLAGS_ap_version)) return {*version};
  throw UsageError(fmt::format("`--ap_version` takes 11point, MaxIntegral or Integral, not `{}`",
                               FLAGS_ap_version));
}

std::vector<Score> score(Net& net, bool one_epoch, const ScoringOptions& scoring) {
  const Index batches = one_epoch ? batches_in_epoch(net) : FLAGS_iterations;
  Progress progress("Testing", "batches", batches);
  const auto advance = [&](Index done) {
    progress.update(done);
    return true;
  };
  return one_epoch ? score_epoch(net, scoring, advance)
                   : *score_batches(net, batches, scoring, advance);
}

void run_test(const Arguments& /*arguments*/) {
  require_flag("model");
  require_flag("weights");
  const bool one_epoch = !flag_was_given("iterations");
  if (!one_epoch && FLAGS_iterations < 1) throw UsageError("`--iterations` must be 1 or more");
  const ScoringOptions scoring = scoring_options();

  const std::unique_ptr<Backend> device = open_device(device_options());
  const Params params = read_model();
  NetOptions options = net_options(params, Phase::kTest);
  options.one_epoch = one_epoch;
  options.seals_weights = true;
  Model model(*device);
  Net& net = model.add(params, options);
  if (!net.graph().inputs.empty()) {
    throw Error(net.graph().values[net.graph().inputs.begin()->second].where,
                "the net has an Input layer or no `source`, so there is no data to score it on",
                "use the training file, or name an LMDB, as with `--set=test_data=test_lmdb`");
  }
  fit_memory(model, Overhead::of(model), {memory_limit()});
  const std::vector<std::string> weights = split_list(FLAGS_weights);
  const LoadReport report = load_weights(model, weights);
  require_all_loaded(report, weights);
  log_report(report);
  model.allocate(0);

  const std::vector<Score> scores = score(net, one_epoch, scoring);
  if (FLAGS_json) return print_json(with_breakdowns({{"outputs", scores_as_json(scores)}}, scores));
  for (const Score& output : scores) {
    for (const double value : output.values) fmt::print("{} = {:g}\n", visible(output.name), value);
    if (!output.breakdown) continue;
    for (const std::string& line : output.breakdown->lines()) fmt::print("  {}\n", line);
  }
}

const RegisterVerb kTest(
    {.name = "test",
     .summary = "Scores a trained net, by default on each record once.",
     .synopsis = "--model=FILE --weights=FILE [--iterations=N] [--ap_version=11point]",
     .example = "lungo test --model=net.prototxt --weights=net_iter_5000.caffemodel",
     .flags = with_net_flags({"model", "weights", "iterations", "ap_version"}),
     .run = run_test});

}  // namespace
}  // namespace lungo::tool

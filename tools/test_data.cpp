#include "test_data.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "data/annotated_record.hpp"
#include "data/database.hpp"
#include "data/file_tree.hpp"
#include "data_flags.hpp"
#include "eval/analysis/collector.hpp"
#include "flags.hpp"
#include "format/portable_net.hpp"
#include "layer/registry.hpp"
#include "net_flags.hpp"
#include "runtime/opening.hpp"

DEFINE_string(ap_version, "Integral",
              "A detector's average precision: 11point, MaxIntegral or Integral");
DEFINE_bool(analysis, true, "Look at the mistakes of a run's best weights, or of a model file");

namespace lungo::tool {
namespace {

// The model says how the images are stored, and how their classes are numbered.
std::vector<std::string> test_data_flags() {
  return {"format", "split", "labels", "root",     "sixth_value", "rename",
          "keep",   "drop",  "seed",   "skip_bad", "pixel_range"};
}

ScoringOptions scoring_options(const std::string& name) {
  if (const auto version = ap_version_named(name)) return {*version};
  throw UsageError(
      fmt::format("`--ap_version` takes 11point, MaxIntegral or Integral, not `{}`", name));
}

void require_kind_of_data(const Layers& layers, const std::string& database) {
  const bool detects = std::ranges::any_of(
      layers, [](const Params& layer) { return role_of(layer) == LayerRole::kObjectDatabase; });
  if (detects == is_annotated(Database(database).record(0).value)) return;
  throw Error(detects ? fmt::format("the model is a detector, and `{}` has no boxes", FLAGS_data)
                      : fmt::format("the model is a classifier, and `{}` has boxes", FLAGS_data),
              "give data of the kind that it was trained on");
}

// A model file's net names no data, and a run's folder knows where its own is.
Params net_with_data(const TrainedModel& model, std::optional<TemporaryFolder>& scratch) {
  const NetState state = net_options(model.net, Phase::kTest).state;
  Params net = model.net;
  if (!FLAGS_data.empty()) {
    if (!reads_database(layers_in(net, state))) {
      throw Error("`--data` needs a net with a Data or AnnotatedData layer",
                  "name the data in the net's prototxt, and give that as `--model`");
    }
    const std::string database =
        scaffold::convert_for_testing(data_options(FLAGS_data), model.data(state),
                                      training_database(model), scratch.emplace().path());
    require_kind_of_data(layers_in(net, state), database);
    net = with_database(net, database);
  } else if (model.has_own_net && !reads_database(layers_in(net, state)) &&
             !model.run_folder.empty()) {
    net = read_lone_net(net_of_run(model.run_folder), FLAGS_set, FLAGS_ignore_unknown_fields);
  } else if (model.has_own_net) {
    const std::string database = model.test_database(state);
    if (!database.empty()) return with_database(net, database);
    throw Error(fmt::format("`{}` has no test data with it", model.weights.back()),
                "give its run's folder, or labelled images or an LMDB as `--data`");
  }
  return net;
}

void require_trained_classes(const TrainedModel& model, const Params& net, const NetState& state) {
  if (model.description) {
    require_same_classes(model.description->data, model.weights.back(), layers_in(net, state));
  } else {
    require_same_classes(layers_in(model.net, state_of(model.net, Phase::kTrain)),
                         layers_in(net, state));
  }
}

void require_trained_range(const TrainedModel& model, const Params& net, const NetState& state) {
  if (flag_was_given("pixel_range")) return;
  if (model.description) {
    require_same_pixel_range(model.description->data.pixel_range, model.weights.back(),
                             layers_in(net, state));
  } else {
    const Layers training = layers_in(model.net, state_of(model.net, Phase::kTrain));
    require_same_pixel_range(stored_pixel_range(training), database_of(training),
                             layers_in(net, state));
  }
}

Net& load_for_test(Model& model, const Params& params, const std::vector<std::string>& weights,
                   bool one_epoch) {
  NetOptions options = net_options(params, Phase::kTest);
  options.one_epoch = one_epoch;
  options.seals_weights = true;
  Net& net = model.add(params, options);
  require_data_layers(net.graph());
  fit_memory(model, Overhead::of(model), {memory_limit()});
  const LoadReport report = load_weights(model, weights);
  require_all_loaded(report, weights);
  log_report(report);
  model.allocate(0);
  return net;
}

std::vector<Score> score_with_progress(Net& net, const ScoringOptions& scoring,
                                       std::optional<Index> batches) {
  const Index count = batches ? *batches : batches_in_epoch(net);
  if (!batches) require_last_batch_to_fit(net.whole_graph());
  Progress progress("Testing", "batches", count);
  return *(batches ? score_batches : score_epoch)(net, count, scoring, [&](Index done) {
    progress.update(done);
    return true;
  });
}

}  // namespace

std::vector<std::string> with_test_data_flags(std::vector<std::string> own) {
  own.emplace_back("data");
  for (const std::string& flag : test_data_flags()) own.push_back(flag);
  return own;
}

void check_test_data_flags() {
  require_data_for(test_data_flags());
  scoring_options(FLAGS_ap_version);
}

std::string training_database(const TrainedModel& model) {
  const std::string path = parent_folder(model.weights.back()) + "/" + scaffold::kTrainDatabase;
  return is_database(path) ? path : "";
}

Params net_with_test_data(const TrainedModel& model, std::optional<TemporaryFolder>& scratch) {
  Params net = net_with_data(model, scratch);
  const NetState state = net_options(net, Phase::kTest).state;
  require_trained_classes(model, net, state);
  require_trained_range(model, net, state);
  return net;
}

void require_data_layers(const Graph& graph) {
  if (graph.inputs.empty()) return;
  throw Error(graph.values[graph.inputs.begin()->second].where,
              "the net has an Input layer or no `source`, so there is no data to score it on",
              "use the training file, and give the images or their LMDB as `--data`");
}

ScoringOptions scoring_options_for(const TrainedModel& model) {
  const bool model_says = FLAGS_model.empty() && model.description &&
                          !model.description->ap_version.empty() && !flag_was_given("ap_version");
  return scoring_options(model_says ? model.description->ap_version : FLAGS_ap_version);
}

std::vector<Score> score_net(const Params& net, const std::vector<std::string>& weights,
                             Backend& device, const ScoringOptions& scoring,
                             std::optional<Index> batches) {
  Model model(device);
  return score_with_progress(load_for_test(model, net, weights, !batches), scoring, batches);
}

AnalysedTest test_and_analyse(const TrainedModel& trained, const Params& params, Backend& device) {
  Model model(device);
  Net& net = load_for_test(model, params, trained.weights, true);
  const ScoringOptions scoring = scoring_options_for(trained);
  const NetState state = net_options(params, Phase::kTest).state;
  analysis::Collector collector(net, layers_in(params, state), scoring);
  AnalysedTest test{score_with_progress(net, scoring, {})};
  if (std::optional<analysis::Evidence> evidence = collector.finish()) {
    if (evidence->class_names.empty() && trained.description)
      evidence->class_names = trained.description->data.class_names;
    const int iteration = trained.description ? trained.description->iteration : 0;
    test.tested = {trained.weights.back(), iteration > 0 ? std::optional(iteration) : std::nullopt,
                   test.scores, analysis::Analysis(std::move(*evidence), trained.thresholds()),
                   std::make_shared<StoredImages>(*collector.data_layer())};
  }
  return test;
}

}  // namespace lungo::tool

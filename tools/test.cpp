#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/temporary_folder.hpp"
#include "base/text.hpp"
#include "data/annotated_record.hpp"
#include "data/database.hpp"
#include "data/file_tree.hpp"
#include "data_flags.hpp"
#include "flags.hpp"
#include "format/portable_net.hpp"
#include "layer/registry.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "runtime/opening.hpp"
#include "runtime/weight_transfer.hpp"

DEFINE_string(ap_version, "Integral",
              "A detector's average precision: 11point, MaxIntegral or Integral");

namespace lungo::tool {
namespace {

// The model says how the images are stored, and how their classes are numbered.
const std::vector<std::string> kDataFlags = {"format",      "split",    "labels",     "root",
                                             "sixth_value", "rename",   "keep",       "drop",
                                             "seed",        "skip_bad", "pixel_range"};

ScoringOptions scoring_options(const std::string& name) {
  if (const auto version = ap_version_named(name)) return {*version};
  throw UsageError(
      fmt::format("`--ap_version` takes 11point, MaxIntegral or Integral, not `{}`", name));
}

std::vector<Score> score(Net& net, bool one_epoch, const ScoringOptions& scoring) {
  const Index batches = one_epoch ? batches_in_epoch(net) : FLAGS_iterations;
  if (one_epoch) require_last_batch_to_fit(net.whole_graph());
  Progress progress("Testing", "batches", batches);
  return *(one_epoch ? score_epoch : score_batches)(net, batches, scoring, [&](Index done) {
    progress.update(done);
    return true;
  });
}

void require_kind_of_data(const Layers& layers, const std::string& database) {
  const bool detects = std::ranges::any_of(
      layers, [](const Params& layer) { return role_of(layer) == LayerRole::kObjectDatabase; });
  if (detects == is_annotated(Database(database).record(0).value)) return;
  throw Error(detects ? fmt::format("the model is a detector, and `{}` has no boxes", FLAGS_data)
                      : fmt::format("the model is a classifier, and `{}` has boxes", FLAGS_data),
              "give data of the kind that it was trained on");
}

// That of its run, if the weights still lie there.
std::string training_database(const TrainedModel& model) {
  const std::string path = parent_folder(model.weights.back()) + "/" + scaffold::kTrainDatabase;
  return is_database(path) ? path : "";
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
                "give labelled images or an LMDB as `--data`");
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

void run_test(const Arguments& arguments) {
  require_data_for(kDataFlags);
  const bool one_epoch = !flag_was_given("iterations");
  if (!one_epoch && FLAGS_iterations < 1) throw UsageError("`--iterations` must be 1 or more");
  if (chosen_phase() == Phase::kTrain) throw UsageError("`lungo test` runs the TEST phase");
  ScoringOptions scoring = scoring_options(FLAGS_ap_version);

  const TrainedModel trained = only_model(arguments);
  if (FLAGS_model.empty() && trained.description && !trained.description->ap_version.empty() &&
      !flag_was_given("ap_version"))
    scoring = scoring_options(trained.description->ap_version);
  const std::unique_ptr<Backend> device = open_device(device_options());
  std::optional<TemporaryFolder> scratch;
  const Params params = net_with_data(trained, scratch);
  NetOptions options = net_options(params, Phase::kTest);
  require_trained_classes(trained, params, options.state);
  require_trained_range(trained, params, options.state);
  options.one_epoch = one_epoch;
  options.seals_weights = true;
  Model model(*device);
  Net& net = model.add(params, options);
  if (!net.graph().inputs.empty()) {
    throw Error(net.graph().values[net.graph().inputs.begin()->second].where,
                "the net has an Input layer or no `source`, so there is no data to score it on",
                "use the training file, and give the images or their LMDB as `--data`");
  }
  fit_memory(model, Overhead::of(model), {memory_limit()});
  const std::vector<std::string> weights = trained.weights;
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

std::vector<std::string> test_flags() {
  std::vector<std::string> flags = {"model",      "weights", "data",     "iterations",
                                    "ap_version", "phase",   "overwrite"};
  flags.insert(flags.end(), kDataFlags.begin(), kDataFlags.end());
  return with_net_flags(std::move(flags));
}

const RegisterVerb kTest(
    {.name = "test",
     .summary = "Scores a trained net, by default on each record once.",
     .synopsis = "RUN | MODEL_FILE | --model=FILE --weights=FILE [--data=DATASET] [--iterations=N]",
     .example = "lungo test run --data=other_images",
     .flags = test_flags(),
     .max_arguments = 1,
     .run = run_test});

}  // namespace
}  // namespace lungo::tool

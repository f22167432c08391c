// lungo quantize: a trained net in int8.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "data/file_tree.hpp"
#include "data_flags.hpp"
#include "flags.hpp"
#include "format/portable_net.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "output_files.hpp"
#include "quantize/quantizer.hpp"
#include "runtime/opening.hpp"
#include "table.hpp"
#include "test_data.hpp"

DEFINE_string(calibration_data, "",
              "An LMDB, or a dataset whose training split to calibrate on; by default the run's");
DEFINE_int32(samples, 256, "How many of the training images to calibrate on");
DEFINE_double(max_drop, 0.005,
              "How far an accuracy or AP may fall on them, before layers are kept in float32");

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;

Replaces earlier_quantized() {
  return {[](const std::string& path) {
    return peek_weights(path).value_or(StoredWeights{}).saved_by == kSavedByQuantize;
  }};
}

void check_quantize_flags() {
  require_flag("out");
  check_test_data_flags();
  if (FLAGS_samples < 1) throw UsageError("`--samples` must be 1 or more");
  if (!(FLAGS_max_drop >= 0 && FLAGS_max_drop <= 1))
    throw UsageError("`--max_drop` must be from 0 to 1", "one point of AP is 0.01");
  for (const char* other : {".onnx", ".prototxt", ".safetensors", ".pt"}) {
    if (!FLAGS_out.ends_with(other)) continue;
    throw UsageError(fmt::format("`--out` is a model file, and no {}", other),
                     "write small.caffemodel, from which `lungo export` makes ONNX");
  }
}

void check_model_to_quantize(const TrainedModel& model) {
  for (const std::string& file : model.weights) note_input(file);
  if (is_input(FLAGS_out)) {  // Even under `--overwrite`, since nothing gives those weights back.
    throw Error(fmt::format("writing would replace the input `{}`", FLAGS_out),
                "keep the model in float32, and give `--out` another name");
  }
  for (const Params& layer : model.net.children("layer")) {
    if (layer.get<std::string>("type") != kQuantizedType) continue;
    throw Error(fmt::format("`{}` is quantised already", model.weights.back()),
                "give the run or the model file that it was made from");
  }
}

// Only then can other data take the place of its own.
bool reads_one_database(const Layers& layers) {
  return std::ranges::count_if(layers,
                               [](const Params& layer) { return reads_database({layer}); }) == 1;
}

std::string database_in_flag(const DataDescription& model, const std::string& scratch) {
  scaffold::DataOptions data = data_options(FLAGS_calibration_data);
  data.read.split = is_database(data.path) ? "" : "train";
  return scaffold::convert_for_testing(data, model, "", scratch);
}

// So that the data that is scored has no part in any choice. Empty if there is none.
std::string calibration_database(const TrainedModel& model, const Params& net,
                                 const NetState& state, const std::string& scratch) {
  const bool can_take_other = reads_one_database(layers_in(net, state));
  if (!FLAGS_calibration_data.empty()) {
    if (can_take_other) return database_in_flag(model.data(state), scratch);
    throw Error("`--calibration_data` needs a net with one Data or AnnotatedData layer",
                "leave it out, and the net's TEST data serves");
  }
  if (!can_take_other) return {};
  const auto own = [](const Params& file) {
    return database_of(layers_in(file, state_of(file, Phase::kTrain)));
  };
  std::string database = own(model.net);
  if (database.empty()) database = training_database(model);
  if (!database.empty() || model.run_folder.empty()) return database;
  return own(read_lone_net(net_of_run(model.run_folder), FLAGS_set, FLAGS_ignore_unknown_fields));
}

// Without its variables and its run, nothing takes it for weights to train on.
ModelDescription describe_quantized(const TrainedModel& model, const Params& net,
                                    const NetState& state) {
  const ModelDescription given = model.description.value_or(ModelDescription());
  return {.net = net_for_prediction(net, state),
          .data = model.data(state),
          .mean = mean_image_of(layers_in(net, state)),
          .ap_version = given.ap_version,
          .iteration = given.iteration,
          .thresholds = given.thresholds};
}

Index bytes_of_files(const std::vector<std::string>& paths) {
  Index bytes = 0;
  for (const std::string& path : paths)
    bytes += static_cast<Index>(std::filesystem::file_size(path));
  return bytes;
}

void report_quantized(const quantize::Quantized& made, const std::vector<Score>& before,
                      const std::vector<Score>& after, Index given_bytes) {
  const Index bytes = bytes_of_files({FLAGS_out});
  std::vector<std::vector<std::string>> rows = {{"", "Before", "After"}};
  Json scores = Json::object();
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (before[i].values.size() != 1 || after[i].values.size() != 1) continue;
    scores[before[i].name] = {{"before", before[i].values[0]}, {"after", after[i].values[0]}};
    rows.push_back({visible(before[i].name), fmt::format("{:.4f}", before[i].values[0]),
                    fmt::format("{:.4f}", after[i].values[0])});
  }
  if (FLAGS_json) {
    return print_json({{"model", FLAGS_out},
                       {"scores", scores},
                       {"bytes", {{"before", given_bytes}, {"after", bytes}}},
                       {"quantized_layers", made.layers},
                       {"layers_in_int8", made.layers_in_int8},
                       {"kept_float", made.kept_float}});
  }
  fmt::print("Wrote {}, with {} in 8 bits, of which {} compute in int8\n", visible(FLAGS_out),
             counted(made.layers, "layer"), made.layers_in_int8);
  if (!made.kept_float.empty())
    fmt::print("Kept in float32, as the most sensitive: {}\n",
               visible(quoted_list(made.kept_float, "and")));
  rows.push_back({"Size", format_bytes(given_bytes), format_bytes(bytes)});
  print_table(rows, 1);
}

void run_quantize(const Arguments& arguments) {
  check_quantize_flags();
  const std::unique_ptr<Backend> cpu = open_cpu(device_options());
  const TrainedModel model = only_model(arguments);
  check_model_to_quantize(model);
  require_free_to_write(FLAGS_out, earlier_quantized());

  std::optional<TemporaryFolder> scratch;
  const Params net = net_with_test_data(model, scratch);
  const NetOptions options = net_options(net, Phase::kTest);
  const ScoringOptions scoring = scoring_options_for(model);
  const TemporaryFolder calibration_scratch;
  const std::string database =
      calibration_database(model, net, options.state, calibration_scratch.path());
  const std::vector<Score> before = score_net(net, model.weights, *cpu, scoring, {});
  log_info(
      fmt::format("Calibrating on {}", database.empty() ? "the test data" : visible(database)));
  quantize::Quantized made = quantize::quantized(
      {net, options, model.weights}, {database, FLAGS_samples, FLAGS_max_drop, scoring}, *cpu);
  if (!made.is_judged) {
    log_warning({"the net has no accuracy and no AP, so nothing shows what quantising has cost",
                 {},
                 {},
                 "compare the two models' outputs yourself, with `lungo predict`"});
  } else if (database.empty()) {
    log_warning(
        {"it was calibrated on the test data, so the score is of data that guided it",
         {},
         {},
         "give other images as `--calibration_data`, or score it on others with `lungo test`"});
  }

  made.model.weights.description = describe_quantized(model, made.model.net, options.state);
  made.model.weights.saved_by = kSavedByQuantize;
  const Index given_bytes = bytes_of_files(model.weights);
  require_writable_folder(parent_folder(FLAGS_out), "the output folder");
  write_weights(FLAGS_out, made.model.weights, earlier_quantized());
  report_quantized(made, before, score_net(made.model.net, {FLAGS_out}, *cpu, scoring, {}),
                   given_bytes);
}

const RegisterVerb kQuantize(
    {.name = "quantize",
     .summary = "Writes a trained net in int8, which is smaller and faster, and scores both.",
     .synopsis = "RUN | MODEL_FILE | --model=FILE --weights=FILE --out=FILE [--data=DATASET]",
     .example = "lungo quantize run --out=small.caffemodel",
     .flags = with_test_data_flags(
         {"model", "weights", "out", "calibration_data", "samples", "max_drop", "ap_version", "set",
          "plugin", "ignore_unknown_fields", "stage", "level", "threads", "overwrite", "json"}),
     .max_arguments = 1,
     .run = run_quantize});

}  // namespace
}  // namespace lungo::tool

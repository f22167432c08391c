#include "net_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "export/deployed_net.hpp"
#include "flags.hpp"
#include "format/hub.hpp"
#include "format/prototxt/settings.hpp"
#include "format/run_names.hpp"
#include "model_argument.hpp"
#include "runtime/opening.hpp"
#include "scaffold/checkpoint_model.hpp"

DEFINE_string(
    weights, "",
    "Weights files (.caffemodel, .safetensors, .pt or Darknet's), or OWNER/NAME on huggingface.co");
DEFINE_int32(iterations, 0,
             "How many batches to run; by default an epoch in `test`, and 20 in `time`");
DEFINE_bool(reinit_mismatched, false,
            "Start afresh the layers whose shapes are not the weights file's");
DEFINE_string(card_memory, "", "Plan for a GPU of this size, such as 8GiB, without needing one");
DEFINE_string(phase, "", "TRAIN or TEST; by default TRAIN, but TEST in `check --model` and `draw`");
DEFINE_string(stage, "", "Stages for the net's include rules, separated by commas");
DEFINE_int32(level, 0, "The level for the net's include rules");

namespace lungo::tool {

std::vector<std::string> with_net_flags(std::vector<std::string> own) {
  own.insert(own.end(), {"set", "plugin", "ignore_unknown_fields", "stage", "level", "json"});
  return with_device_flags(std::move(own));
}

std::optional<Phase> chosen_phase() {
  if (FLAGS_phase.empty()) return std::nullopt;
  if (FLAGS_phase == "TRAIN" || FLAGS_phase == "train") return Phase::kTrain;
  if (FLAGS_phase == "TEST" || FLAGS_phase == "test") return Phase::kTest;
  throw UsageError(fmt::format("`--phase` takes TRAIN or TEST, not `{}`", FLAGS_phase));
}

NetOptions net_options(const Params& net, Phase phase) {
  const SolverOptions flags = solver_options();
  return {.state = state_of(net, phase, flags.level, flags.stages),
          .backward = phase == Phase::kTrain,
          .optimize = flags.optimize};
}

SolverOptions solver_options() {
  return {device_options().optimize,
          flag_was_given("level") ? std::optional(FLAGS_level) : std::nullopt,
          split_list(FLAGS_stage)};
}

OnMismatch chosen_mismatch() {
  return FLAGS_reinit_mismatched ? OnMismatch::kLeaveFresh : OnMismatch::kRefuse;
}

std::vector<std::string> weights_in_flag() {
  std::vector<std::string> files = split_list(FLAGS_weights);
  for (std::string& file : files)
    file = is_run_folder(file) ? weights_of_run(file) : local_weights(file);
  return files;
}

bool lacks_data(const std::string& folder) {
  prototxt::Settings settings(FLAGS_set);
  return scaffold::awaits_data(folder) && settings.for_variable("train_data") == nullptr &&
         settings.for_variable("synthetic") == nullptr;
}

Params read_model() {
  return read_lone_net(FLAGS_model, FLAGS_set, FLAGS_ignore_unknown_fields);
}

namespace {

std::unique_ptr<Backend> open_or_imagine(const DeviceOptions& options, const Params* solver) {
  const std::optional<Index> gpu = memory_in_flag("card_memory");
  return gpu ? imagine_gpu(*gpu, options) : open_device(options, solver);
}

// For one image of the usual size, since a model file names no data.
std::map<std::string, Shape> input_shapes_of(const TrainedModel& model, const NetState& state) {
  const std::vector<NetInput> inputs = require_inputs_of(model.net, state);
  std::map<std::string, Shape> shapes;
  if (std::ranges::all_of(inputs, [](const NetInput& input) { return input.shape.has_value(); }))
    return shapes;
  const ImageInput reader(inputs, model.data(state), {});
  if (!reader.size())
    throw Error("the model takes images of any size", "give its net as `--model`, with its data");
  const Image image = deploy::plain_image(reader, reader.channels() == 1 ? 1 : 3, 0);
  for (const auto& [name, array] : reader.prepare(image).inputs) shapes[name] = array.shape;
  return shapes;
}

}  // namespace

Subject::Subject(const std::string& solver_file, const std::string& settings,
                 const DeviceOptions& options) {
  open_solver(solver_file, settings, options);
}

Subject::Subject(const Arguments& arguments, Phase model_phase) {
  if (!arguments.empty()) refuse_stray(arguments[0], true);
  if (arguments.empty() && FLAGS_model.empty() == FLAGS_solver.empty())
    throw UsageError("give either `--model` or `--solver`, or else a run's folder or a model file");
  weights = weights_in_flag();
  if (!FLAGS_model.empty()) {
    const Phase phase = chosen_phase().value_or(model_phase);
    device = open_or_imagine(device_options(), nullptr);
    const Params params = read_model();
    own_model = std::make_unique<Model>(*device);
    NetOptions chosen = net_options(params, phase);
    chosen.seals_weights = !chosen.backward;  // As in `test` and `predict`.
    own_model->add(params, chosen);
  } else if (arguments.empty()) {
    open_solver(FLAGS_solver, FLAGS_set, device_options());
  } else if (const auto file = std::filesystem::path(arguments[0]) / kSolverFile;
             exists(file) && !lacks_data(arguments[0])) {
    open_solver(file, FLAGS_set, device_options());
  } else {
    open_trained(arguments[0]);
  }
}

void Subject::open_trained(const std::string& path) {
  if (chosen_phase() == Phase::kTrain)
    throw UsageError("a model file holds no net for training", "give its run's folder");
  device = open_or_imagine(device_options(), nullptr);
  const TrainedModel trained = open_model(path, FLAGS_set, FLAGS_ignore_unknown_fields);
  if (weights.empty()) weights = trained.weights;
  NetOptions chosen = net_options(trained.net, Phase::kTest);
  chosen.seals_weights = true;
  chosen.input_shapes = input_shapes_of(trained, chosen.state);
  own_model = std::make_unique<Model>(*device);
  own_model->add(trained.net, chosen);
  is_model_file = true;
}

void Subject::open_solver(const std::string& path, const std::string& settings,
                          const DeviceOptions& options) {
  const std::optional<Phase> phase = chosen_phase();
  PrototxtReader reader(settings, FLAGS_ignore_unknown_fields);
  const Params params = reader.read_solver(path);
  device = open_or_imagine(options, &params);
  solver = std::make_unique<Solver>(params, reader, *device, solver_options());
  if (phase != Phase::kTest) return;
  if (solver->model().size() == 1) {
    throw Error(solver->params().where(), "the solver has no test net",
                "add `test_iter`, or leave out `--phase=TEST`");
  }
  net_index = 1;
}

MemoryUse Subject::fit_memory() {
  if (solver) return solver->fit_memory(memory_limit());
  return lungo::fit_memory(*own_model, Overhead::of(*own_model), {memory_limit()});
}

}  // namespace lungo::tool

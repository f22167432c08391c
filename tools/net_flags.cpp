#include "net_flags.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "flags.hpp"
#include "graph/opening.hpp"

DEFINE_string(weights, "",
              "Weights files (.caffemodel, .safetensors or Darknet's), separated by commas");
DEFINE_int32(iterations, 0,
             "How many batches to run; by default an epoch in `test`, and 20 in `time`");
DEFINE_bool(reinit_mismatched, false,
            "Start afresh the layers whose shapes are not the weights file's");
DEFINE_string(card_memory, "", "Plan for a card of this size, such as 8GiB, without needing one");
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

Params read_model() {
  return read_lone_net(FLAGS_model, FLAGS_set, FLAGS_ignore_unknown_fields);
}

Subject::Subject(Phase model_phase, const DeviceOptions& options) {
  if (FLAGS_model.empty() == FLAGS_solver.empty()) {
    throw UsageError("give either `--model` or `--solver`");
  }
  const std::optional<Phase> phase = chosen_phase();
  const auto open = [&](const Params* params) {
    const std::optional<Index> card = memory_in_flag("card_memory");
    return card ? imagine_gpu(*card, options) : open_device(options, params);
  };
  if (FLAGS_solver.empty()) {
    device = open(nullptr);
    const Params params = read_model();
    own_model = std::make_unique<Model>(*device);
    NetOptions chosen = net_options(params, phase.value_or(model_phase));
    chosen.seals_weights = !chosen.backward;  // As in `test` and `predict`.
    own_model->add(params, chosen);
    return;
  }
  PrototxtReader reader(FLAGS_set, FLAGS_ignore_unknown_fields);
  const Params params = reader.read_solver(FLAGS_solver);
  device = open(&params);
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

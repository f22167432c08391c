#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "flags.hpp"
#include "net_flags.hpp"
#include "train/training.hpp"
#include "workers.hpp"

DEFINE_string(snapshot, "",
              "A .solverstate to resume from, or `auto` for the newest if there is one");
DEFINE_string(sigint_effect, "stop", "What Ctrl-C does: stop, snapshot or none");
DEFINE_string(sighup_effect, "snapshot", "What SIGHUP does: stop, snapshot or none");

namespace lungo::tool {
namespace {

SignalEffect effect_named(const std::string& name, const char* flag) {
  if (name == "stop") return SignalEffect::kStop;
  if (name == "snapshot") return SignalEffect::kSnapshot;
  if (name == "none") return SignalEffect::kNone;
  throw UsageError(fmt::format("`--{}` takes stop, snapshot or none, not `{}`", flag, name));
}

void run_train(const Arguments& /*arguments*/) {
  require_flag("solver");
  if (!FLAGS_weights.empty() && !FLAGS_snapshot.empty() && FLAGS_snapshot != kNewestSnapshot) {
    throw UsageError("`--weights` and `--snapshot` exclude each other",
                     "start from weights with the first, or resume a run with the second");
  }
  if (std::error_code ignored;
      !FLAGS_snapshot.empty() && FLAGS_snapshot != kNewestSnapshot &&
      std::ranges::all_of(FLAGS_snapshot, [](unsigned char c) { return std::isalpha(c) != 0; }) &&
      !std::filesystem::exists(FLAGS_snapshot, ignored)) {
    throw Error(fmt::format("solver state `{}` does not exist", FLAGS_snapshot),
                "name a .solverstate, or pass `--snapshot=auto` for the newest");
  }
  const TrainingOptions options{split_list(FLAGS_weights),
                                chosen_mismatch(),
                                FLAGS_snapshot,
                                effect_named(FLAGS_sigint_effect, "sigint_effect"),
                                effect_named(FLAGS_sighup_effect, "sighup_effect"),
                                memory_limit()};
  DeviceOptions device = device_options();
  std::unique_ptr<Subject> subject;
  run_in_team([&](const std::shared_ptr<Team>& team) {
    device.team = team;
    subject = std::make_unique<Subject>(Phase::kTrain, device);
    const TrainingResult result = train(*subject->solver, options);
    if (!FLAGS_json || !team->leads()) return;
    print_json(with_breakdowns({{"iteration", subject->solver->iteration()},
                                {"finished", !result.stopped_early},
                                {"skipped_steps", result.skipped_steps},
                                {"loss", subject->solver->losses().mean()},
                                {"outputs", scores_as_json(result.scores)}},
                               result.scores));
  });
}

const RegisterVerb kTrain(
    {.name = "train",
     .summary = "Trains a net as its solver file says.",
     .synopsis = "--solver=FILE [--weights=FILE] [--snapshot=FILE|auto] [--gpu=0,1]",
     .example = "lungo train --solver=solver.prototxt --set=max_iter=5000",
     .flags = with_net_flags({"solver", "weights", "reinit_mismatched", "snapshot", "sigint_effect",
                              "sighup_effect", "worker_timeout"}),
     .run = run_train});

}  // namespace
}  // namespace lungo::tool

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "flags.hpp"
#include "format/run_names.hpp"
#include "format/stored_files.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "run_flags.hpp"
#include "scaffold/zoo_models.hpp"
#include "train/training.hpp"
#include "training_listener.hpp"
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

// What the first argument and the flags ask for.
struct Job {
  std::string solver_file;
  std::string settings;
  std::string snapshot;
  std::vector<std::string> weights;
  bool continues = false;
  std::optional<scaffold::RunOptions> to_make;
};

std::string solver_in(const std::string& folder) {
  return std::filesystem::path(folder) / kSolverFile;
}

Job job_of_solver() {
  require_flag("solver");
  for (const std::string& flag : with_run_flags({})) {
    if (flag_was_given(flag.c_str()))
      throw UsageError(fmt::format("`--{}` is for making a run, and not for `--solver`", flag));
  }
  return {FLAGS_solver, FLAGS_set, FLAGS_snapshot, weights_in_flag()};
}

// `lungo train RUN --epochs=60` changes no file, and is still finished by `lungo train RUN`.
std::string settings_to_finish(const std::string& solver_file) {
  PrototxtReader reader("", FLAGS_ignore_unknown_fields);
  for (const SnapshotFiles& files :
       list_snapshots(snapshot_prefix_of(reader.read_solver(solver_file)))) {
    const std::optional<StoredRun> run = peek_run(files.state);
    if (!run) continue;
    if (files.iteration >= run->max_iter || run->settings.empty()) return {};
    log_info("Finishing the run as it was started, with --set=" + visible(run->settings));
    return run->settings;
  }
  return {};
}

Job job_of_run(const std::string& folder) {
  for (const std::string& flag : with_run_flags({})) {
    if (flag != "epochs" && flag_was_given(flag.c_str()))
      throw UsageError(fmt::format("`--{}` is for making a run, which needs `--data`", flag));
  }
  if (lacks_data(folder)) {
    throw Error(fmt::format("`{}` is an imported model, and has no data", folder),
                "give `--data` and `--out` too");
  }
  std::string settings = FLAGS_set;
  if (const std::optional<double> epochs = epochs_in_flag())
    settings += fmt::format("{}epochs={}", settings.empty() ? "" : ",", *epochs);
  if (settings.empty() && FLAGS_snapshot.empty() && !FLAGS_overwrite)
    settings = settings_to_finish(solver_in(folder));
  return {solver_in(folder), settings, FLAGS_snapshot.empty() ? kNewestSnapshot : FLAGS_snapshot,
          weights_in_flag(), true};
}

bool has_trained(const std::string& run) {
  const std::string prefix = snapshot_prefix_of(PrototxtReader().read_solver(solver_in(run)));
  return !list_snapshots(prefix).empty() ||
         exists(std::filesystem::path(prefix).replace_filename(kBestWeightsFile));
}

// A scheduler repeats the command with `--snapshot=auto`, and finds the folder made.
Job job_of_model(const std::string& model) {
  scaffold::RunOptions options = run_options(model);
  Job job{.solver_file = solver_in(FLAGS_out), .snapshot = FLAGS_snapshot};
  if (FLAGS_overwrite || !std::filesystem::exists(job.solver_file)) {
    job.to_make = std::move(options);
    return job;
  }
  const std::string made_for = scaffold::command_of_run(FLAGS_out);
  const bool is_same = made_for == visible(options.command);
  job.continues = true;
  if (is_same && (!FLAGS_snapshot.empty() || !has_trained(FLAGS_out))) return job;
  const Error error(
      fmt::format("`{}` holds {} run already", FLAGS_out, is_same ? "this" : "another"),
      fmt::format(
          "continue it with `lungo train {}`, which takes `--epochs`; choose another `--out`; or "
          "start again with `--overwrite`, which keeps its weights aside",
          FLAGS_out));
  throw is_same || made_for.empty() ? error : error.with_note("it was made for " + made_for);
}

Job chosen_job(const Arguments& arguments) {
  if (arguments.empty() && flag_was_given("data") && FLAGS_solver.empty()) {
    if (flag_was_given("weights")) {
      throw UsageError(
          "`--weights` needs the model that they are for",
          "name one before the flags; a checkpoint or a model file can stand there itself");
    }
    if (FLAGS_out.empty()) gflags::SetCommandLineOption("out", "run");
    return job_of_model(scaffold::kDefaultModel);
  }
  if (arguments.empty()) return job_of_solver();
  if (arguments[0].ends_with(".prototxt")) {
    throw UsageError(fmt::format("unexpected argument `{}`", arguments[0]),
                     fmt::format("did you mean `--solver={}`?", arguments[0]));
  }
  refuse_stray(arguments[0], true);
  const bool has_data = flag_was_given("data") || flag_was_given("train") || flag_was_given("test");
  if (!has_data && std::filesystem::exists(solver_in(arguments[0])))
    return job_of_run(arguments[0]);
  if (!has_data && !flag_was_given("out") && !scaffold::is_zoo_model(arguments[0])) {
    require_path(arguments[0], "run folder");
    throw Error(fmt::format("`{}` is no folder with a {}", arguments[0], kSolverFile),
                "to train on from a model, give `--data` and `--out` too");
  }
  return job_of_model(arguments[0]);
}

void make_run(scaffold::RunOptions options, ProcessGroup& process_group) {
  if (process_group.leads()) {
    // Or the others would take a long conversion for a hang.
    const std::jthread heartbeat([&](const std::stop_token& done) {
      for (; !done.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(50)))
        process_group.note_progress();
    });
    if (process_group.workers() > 1)
      options.settings = fmt::format("workers={},{}", process_group.workers(), options.settings);
    log_info(describe_run(options.model, scaffold::new_run(options)));
  }
  process_group.any(false);
}

void log_next_step(const Job& job, const TrainingResult& result) {
  const std::string run = parent_folder(job.solver_file);
  log_info(
      result.stopped_early
          ? fmt::format("Continue it with: lungo train {}", visible(run))
          : fmt::format(
                "Try it with: lungo predict {0} IMAGE, and see its mistakes with: lungo report {0}",
                visible(run)));
}

void run_train(const Arguments& arguments) {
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
  const Job job = chosen_job(arguments);
  const TrainingOptions options{.weights = job.weights,
                                .on_mismatch = chosen_mismatch(),
                                .snapshot = job.snapshot,
                                .on_interrupt = effect_named(FLAGS_sigint_effect, "sigint_effect"),
                                .on_hangup = effect_named(FLAGS_sighup_effect, "sighup_effect"),
                                .memory_limit = memory_limit(),
                                .overwrite = FLAGS_overwrite,
                                .continues = job.continues,
                                .settings = job.continues ? job.settings : "",
                                .listener = listener_in_flag()};
  DeviceOptions device = device_options();
  std::unique_ptr<Subject> subject;
  run_in_process_group([&](const std::shared_ptr<ProcessGroup>& process_group) {
    device.process_group = process_group;
    if (job.to_make) make_run(*job.to_make, *process_group);
    subject = std::make_unique<Subject>(job.solver_file, job.settings, device);
    const TrainingResult result = train(*subject->solver, options);
    if (FLAGS_solver.empty()) log_next_step(job, result);
    if (!FLAGS_json || !process_group->leads()) return;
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
     .summary = "Trains a model on your data, continues a run, or runs a solver file.",
     .synopsis = "[MODEL] --data=DATASET --out=DIR | RUN | --solver=FILE [--weights=FILE] "
                 "[--snapshot=FILE|auto]",
     .example = "lungo train yolo11n.pt --data=my_dataset --out=run",
     .flags = with_net_flags(with_run_flags({"solver", "weights", "reinit_mismatched", "snapshot",
                                             "sigint_effect", "sighup_effect", "worker_timeout",
                                             "listener", "overwrite"})),
     .max_arguments = 1,
     .run = run_train});

}  // namespace
}  // namespace lungo::tool

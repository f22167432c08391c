#include "train/training.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/log.hpp"
#include "base/machine_memory.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "train/guard/preflight.hpp"
#include "train/guard/skipped_steps.hpp"
#include "train/logs/run_log.hpp"
#include "train/logs/step_log.hpp"
#include "train/logs/test_sampler.hpp"
#include "train/snapshot/recipe.hpp"
#include "train/snapshot/snapshot.hpp"
#include "train/snapshot/snapshot_keeper.hpp"
#include "train/snapshot/starting_point.hpp"
#include "train/start_workers.hpp"

namespace lungo {
namespace {

// The guard vouches for the gradients, but a huge learning rate can overflow the update itself.
class Overflow : public Error {
 public:
  using Error::Error;
};

void require_finite_weights(const Solver& solver) {
  if (solver.guard().weights_are_finite()) return;
  for (const StoredLayer& layer : collect_weights(solver.model()).layers) {
    for (const StoredBlob& blob : layer.blobs) {
      if (all_finite(blob.values)) continue;
      throw Overflow(
          solver.params().where("base_lr"),
          fmt::format("an update has overflowed the weights of layer `{}` by iteration {}",
                      layer.name, solver.iteration()),
          "lower `base_lr`, and go back to an earlier snapshot");
    }
  }
}

class Training {
 public:
  explicit Training(Solver& solver)
      : solver_(solver),
        model_(solver.model()),
        params_(solver.params()),
        recipe_(recipe_of(solver)),
        description_(describe_model(solver)),
        files_(solver),
        best_(solver),
        snapshots_(solver, files_, best_, description_, recipe_),
        skipped_(solver),
        run_log_(solver, files_.prefix()),
        last_iteration_(params_.get<int>("max_iter")),
        display_(params_.get<int>("display")),
        test_interval_(params_.get<int>("test_interval")),
        snapshot_interval_(params_.get<int>("snapshot")) {}

  void lock() { files_.lock_if_there(); }

  void start(const TrainingOptions& options) {
    is_interrupted_ = options.is_interrupted;
    listener_ = options.listener;
    snapshots_.remember(options.settings);
    snapshots_.spare(options.snapshot);
    for (const std::string& file : options.weights) snapshots_.spare(file);
    const std::optional<Snapshot> snapshot = snapshot_to_resume(solver_, recipe_, options);
    use_.emplace(solver_.fit_memory(options.memory_limit,
                                    snapshot ? snapshot->memory_choices() : std::nullopt));
    if (snapshot) {
      go_back_to(*snapshot);
    } else {
      set_weights(model_, first_weights(solver_, options));
      add_first_weights(first_weights_files(solver_, options), recipe_);
      solver_.allocate(params_.get<Index>("random_seed") < 0 ? options.seed : std::nullopt);
      files_.identify({}, std::nullopt, recipe_);
    }
    start_workers(solver_);
    if (!model_.device().is_gpu()) {  // A run that starts has all the memory that it will need.
      trim_heap();
      model_.device().zero(model_.arena().data, model_.arena_floats());
    }

    const int workers = solver_.process_group().workers();
    log_info(fmt::format("Solving {} on {}, in {} of memory, with seed {}", net_name(),
                         model_.device().description(), format_bytes(use_->total()),
                         solver_.seed()));
    if (workers > 1) {
      log_info(fmt::format("This is the first of {} workers, which take {} records a step together",
                           workers,
                           workers * model_.net().batch() * solver_.batches_per_iteration()));
    }
  }

  void go_back_to(const Snapshot& snapshot) {
    resume(solver_, snapshot);
    const StoredRun run = snapshot.state.run.value_or(StoredRun{});
    inherit_first_weights(run, recipe_);
    files_.identify(run.id, snapshot.state.iteration, recipe_);
    best_.note_resumed(run);
    snapshots_.note_resumed(snapshot);
    step_log_.reset();
  }

  void save() { snapshots_.save_again(); }

  void take_steps(int count) {
    first_iteration_ = solver_.iteration();
    iterate(step_log(), solver_.iteration() + count);
  }

  TrainingResult run() {
    if (solver_.iteration() >= last_iteration_) {
      log_info(fmt::format("Nothing is left to train: `max_iter` is {}", last_iteration_));
    }
    first_iteration_ = solver_.iteration();
    StepLog& log = step_log();
    saving_on_failure([&] {
      iterate(log, last_iteration_);
      if (solver_.iteration() >= last_iteration_) skipped_.finish();
    });
    log.show_summary(result_.skipped_steps = skipped_.count());

    result_.stopped_early = solver_.iteration() < last_iteration_ && !has_peaked_;
    if (result_.stopped_early || params_.get<bool>("snapshot_after_train")) snapshots_.save();
    if (!result_.stopped_early && !has_peaked_) {
      if (solver_.iteration() > first_iteration_) {
        log_info(
            fmt::format("Iteration {}, loss = {:g}", solver_.iteration(), solver_.losses().mean()));
      }
      run_log_.add_loss();
      saving_on_failure([&] { result_.stopped_early = !test_all(); });
      if (!result_.stopped_early) tell_listener(log);
    }
    if (result_.stopped_early) snapshots_.save();
    log_info(result_.stopped_early ? "Optimization stopped early." : "Optimization Done.");
    return result_;
  }

 private:
  // Not before the first step, because a script may yet resume the run whose files are there.
  StepLog& step_log() {
    if (!step_log_) {
      if (keeps_logs(params_)) files_.claim();
      best_.recall(files_);
      run_log_.start(*use_, files_.id());
      step_log_.emplace(solver_, run_log_);
    }
    return *step_log_;
  }

  bool is_due(int interval, int steps_ahead = 0) const {
    return interval > 0 && (solver_.iteration() + steps_ahead) % interval == 0;
  }

  // A signal may reach any of the workers, and each at another moment.
  void hear_signals() {
    const bool stops = SignalWatch::stop_requested() || (is_interrupted_ && is_interrupted_());
    const std::vector<double> own = {static_cast<double>(stops),
                                     static_cast<double>(SignalWatch::take_snapshot_request())};
    for (const std::vector<double>& asked : solver_.process_group().gather(own)) {
      wants_stop_ |= asked[0] != 0;
      wants_snapshot_ |= asked[1] != 0;
    }
  }

  void iterate(StepLog& log, int end) {
    Progress progress("Training", "steps", end, first_iteration_);
    wants_stop_ = has_peaked_ = false;
    places_ = data_positions_of(model_);
    hear_signals();
    bool is_owed = false;  // A snapshot.
    while (solver_.iteration() < end && !wants_stop_) {
      if (is_due(test_interval_) &&
          (solver_.iteration() > 0 || params_.get<bool>("test_initialization"))) {
        check_health();
        if (!is_due(display_)) run_log_.add_loss();
        if (!test_all()) break;
        has_peaked_ = best_.calls_for_stop(solver_);
      }
      if (!tell_listener(log) || has_peaked_) {
        return_to(places_, model_);
        break;
      }
      step(log);
      is_owed |= std::exchange(wants_snapshot_, false) || is_due(snapshot_interval_);
      if (is_owed) check_health();
      // Weights that may have diverged must not become the newest snapshot, or displace a good one.
      if (is_owed && !skipped_.includes_latest_step()) {
        snapshots_.try_to_save();
        is_owed = false;
      }
      progress.update(solver_.iteration(), [&] {
        return fmt::format("loss {:.4g}  epoch {}/{}", log.recent_loss(),
                           divide_up(solver_.iteration(), steps_in_epoch()),
                           divide_up(end, steps_in_epoch()));
      });
    }
    require_finite_weights(solver_);
    skipped_.review();
  }

  Index steps_in_epoch() {
    const auto feeds = model_.net().feeds();
    if (feeds.empty()) return std::max(last_iteration_, 1);
    return divide_up(
        feeds.front().second->source().dataset->size(),
        solver_.process_group().workers() * model_.net().batch() * solver_.batches_per_iteration());
  }

  // Whether to go on.
  bool tell_listener(StepLog& log) {
    if (!listener_ || solver_.iteration() == first_iteration_) return true;
    const TrainingStatus status{
        solver_.iteration(), last_iteration_, steps_in_epoch(), [&] { return log.recent_loss(); },
        tested_at_ == solver_.iteration() ? result_.scores : std::vector<Score>()};
    return !solver_.process_group().any(solver_.process_group().leads() && !listener_(status));
  }

  void step(StepLog& log) {
    const int iteration = solver_.iteration();
    const bool is_shown = is_due(display_);
    solver_.compute_gradients();
    if (is_shown) log.show_step();
    hear_signals();
    if (is_due(snapshot_interval_, 1) || iteration + 1 == last_iteration_ || wants_stop_ ||
        wants_snapshot_) {
      snapshots_.before_update();
    }
    solver_.update();
    snapshots_.after_step();
    skipped_.add({iteration, std::exchange(places_, data_positions_of(model_))});
    if (is_shown) skipped_.review();
    if (is_due(StepGuard::kRemembered)) check_health();
  }

  void check_health() {
    require_finite_weights(solver_);
    skipped_.review();
  }

  // One bad record must not cost hours of training.
  template <typename Work>
  void saving_on_failure(const Work& work) {
    try {
      work();
    } catch (const Overflow&) {
      throw;
    } catch (const TooManySkips& error) {
      solver_.set_iteration(error.last_good().iteration);
      places_ = error.last_good().places;
      require_finite_weights(solver_);
      const Error outcome = solver_.process_group().leads() ? after_rescue(error) : Error(error);
      // The first to exit ends the others, so they wait for the snapshot.
      solver_.process_group().any(false);
      throw Error(outcome);
    } catch (const Error& error) {
      throw after_rescue(error);  // By whichever worker has failed, since the others cannot know.
    } catch (...) {
      log_info(after_rescue(Error("training is cut short")).what());  // As by Ctrl-C in Python.
      throw;
    }
  }

  Error after_rescue(const Error& error) {
    if (solver_.iteration() == first_iteration_) return error;
    try {
      require_finite_weights(solver_);
      return_to(places_, model_);
      return error.with_note(fmt::format("the run so far is saved: resume it with `--snapshot={}`",
                                         snapshots_.rescue()));
    } catch (const Error& second) {
      return error.with_note("no snapshot was saved: " + second.diagnostics().front().message);
    }
  }

  std::string net_name() {
    const std::string& name = model_.net().graph().name;
    return name.empty() ? "the net" : visible(name);
  }

  bool test_all() {
    bool finished = false;
    solver_.ema().stand_in([&] { finished = run_tests(); });
    return finished;
  }

  // False if a signal cut it short. A resumed run then tests again, so every net is put back.
  bool run_tests() {
    const LayerStates carried = own_layer_states(model_);
    const auto score = params_.get<bool>("test_each_record_once") ? score_epoch : score_batches;
    for (int index = 1; index < model_.size(); ++index) {
      const int batches = solver_.net(index).test_iterations;
      log_info(fmt::format("Iteration {}, Testing net (#{})", solver_.iteration(), index - 1));
      Progress progress("Testing", "batches", batches);
      std::optional<TestSampler> sampler;
      if (index == 1 && run_log_.is_kept()) sampler.emplace(model_.net(index), solver_.net(index));
      const auto scores =
          score(model_.net(index), batches, scoring_options_in(params_), [&](Index done) {
            progress.update(done);
            hear_signals();
            return !wants_stop_;
          });
      if (!scores) {
        return_to(places_, model_);
        restore_layer_states(model_, carried);
        return false;
      }
      if (params_.get<bool>("test_compute_loss"))
        log_info(fmt::format("Test loss: {:g}", total_loss(*scores)));
      if (params_.get<bool>("show_per_class_result")) log_class_results(*scores);
      log_scores("Test", *scores);
      run_log_.add_test(index - 1, *scores);
      if (index > 1) continue;
      if (sampler) run_log_.illustrate_test(*scores, *sampler);
      result_.scores = *scores;
      tested_at_ = solver_.iteration();
      best_.consider(solver_, *scores, files_, description_);
    }
    return true;
  }

  static double total_loss(const std::vector<Score>& scores) {
    double total = 0;
    for (const Score& score : scores) {
      for (const double value : score.values) total += score.loss_weight * value;
    }
    return total;
  }

  Solver& solver_;
  Model& model_;
  Params params_;
  NamedValues recipe_;
  ModelDescription description_;
  RunFiles files_;
  BestWeights best_;
  SnapshotKeeper snapshots_;
  SkippedSteps skipped_;
  RunLog run_log_;
  int last_iteration_;
  int display_;
  int test_interval_;
  int snapshot_interval_;

  std::function<bool()> is_interrupted_;
  std::function<bool(const TrainingStatus&)> listener_;
  int tested_at_ = -1;
  std::optional<MemoryUse> use_;
  std::optional<StepLog> step_log_;
  int first_iteration_ = 0;
  DataPositions
      places_;  // From before this iteration's tests and batches, as a snapshot holds them.
  bool wants_stop_ = false;
  bool wants_snapshot_ = false;
  bool has_peaked_ = false;
  TrainingResult result_;
};

}  // namespace

void check_training(const Solver& solver, const TrainingOptions& options) {
  check_settings(solver);
  first_weights(solver, options);
}

TrainingResult train(Solver& solver, const TrainingOptions& options) {
  check_settings(solver);
  Training training(solver);
  training.lock();
  const SignalWatch signals(options.on_interrupt, options.on_hangup);
  training.start(options);
  return training.run();
}

struct ScriptedTraining::Run {
  Solver& solver;
  Training training{solver};
};

ScriptedTraining::ScriptedTraining(Solver& solver, const TrainingOptions& options)
    : run_(new Run{solver}) {
  run_->training.start(options);
}

ScriptedTraining::~ScriptedTraining() = default;

void ScriptedTraining::step(int count) {
  run_->training.take_steps(count);
}

TrainingResult ScriptedTraining::finish() {
  check_settings(run_->solver);
  return run_->training.run();
}

void ScriptedTraining::snapshot() {
  run_->training.save();
}

void ScriptedTraining::resume(const std::string& state_path) {
  const Snapshot snapshot(state_path);
  require_same_training(run_->solver, snapshot);
  run_->training.go_back_to(snapshot);
}

}  // namespace lungo

// A solver file brought to life: its nets, its update rule, and one step at a time.
#pragma once

#include "runtime/memory_fit.hpp"
#include "solvers/learning_rate.hpp"
#include "train/ema.hpp"
#include "train/gradient_pass.hpp"
#include "train/logs/loss_window.hpp"
#include "train/solver_nets.hpp"
#include "train/updater.hpp"

namespace lungo {

struct SolverOptions {
  bool optimize = true;
  // For the training net, beyond what the files say.
  std::optional<int> level;
  std::vector<std::string> stages;
  bool interactive = false;  ///< As in NetOptions, for every net.
};

class Solver {
 public:
  /// Checks the settings and compiles every net. It allocates nothing.
  Solver(const Params& params, PrototxtReader& reader, Backend& device,
         const SolverOptions& options);

  const Params& params() const { return params_; }
  /// Net 0 trains, and the test nets follow.
  Model& model() { return model_; }
  const Model& model() const { return model_; }
  const SolverNet& net(int index) const { return nets_[index]; }
  ProcessGroup& process_group() const { return model_.device().process_group(); }
  bool shows_debug_info() const { return debug_info_; }

  /// What it takes beside its nets' plans. Ask before any weights are loaded.
  Overhead overhead() const;
  /// As `lungo::fit_memory`, by the solver's settings.
  MemoryUse fit_memory(std::optional<Index> limit,
                       const std::optional<MemoryChoices>& earlier = {});

  /// Without a seed, it takes `random_seed`, or else the first worker draws one.
  void allocate(std::optional<std::uint64_t> seed = {});
  std::uint64_t seed() const { return seed_; }

  /// Forward and backward over `iter_size` batches.
  void compute_gradients();
  /// Changes the weights, unless the step is not finite, and moves on to the next iteration.
  void update();
  /// Runs a step's passes for `observer` to watch. Only the net's place in its data changes.
  void rehearse(const Net::Observer& observer);

  int iteration() const { return iteration_; }
  void set_iteration(int iteration) { iteration_ = iteration; }
  int batches_per_iteration() const { return batches_; }
  const LearningRate& learning_rate() const { return learning_rate_; }
  const Updater& updater() const { return updater_; }
  const StepGuard& guard() const { return guard_; }
  Ema& ema() { return ema_; }
  LossWindow& losses() { return *losses_; }

 private:
  Params params_;
  Model model_;
  Updater updater_;
  StepGuard guard_;
  Ema ema_;
  LearningRate learning_rate_;
  int batches_;
  int losses_averaged_;
  std::vector<SolverNet> nets_;
  std::optional<GradientPass> pass_;
  std::optional<LossWindow> losses_;
  std::uint64_t seed_ = 0;
  int iteration_ = 0;
  bool debug_info_ = false;
};

}  // namespace lungo

// What the verbs that build a net make of their common flags.
#pragma once

#include <gflags/gflags.h>

#include "device_flags.hpp"
#include "eval/score_json.hpp"
#include "eval/scoring.hpp"
#include "runtime/weight_transfer.hpp"
#include "train/solver.hpp"
#include "verb.hpp"

DECLARE_string(weights);
DECLARE_int32(iterations);

namespace lungo::tool {

/// `own`, followed by the flags that every such verb takes.
std::vector<std::string> with_net_flags(std::vector<std::string> own);

/// From `--phase`, if that is given.
std::optional<Phase> chosen_phase();
/// The net's own `state`, with the phase and the flags laid over it.
NetOptions net_options(const Params& net, Phase phase);
SolverOptions solver_options();
/// From `--reinit_mismatched`.
OnMismatch chosen_mismatch();

/// The files of `--weights`, with a run's folder as its weights, and a name on the hub downloaded.
std::vector<std::string> weights_in_flag();
/// Whether it is an imported model, for whose solver `--set` names no data either.
bool lacks_data(const std::string& folder);

/// Reads `--model`, with `--set`.
Params read_model();

/// `--model`, `--solver`, a run's solver or a model file's net, compiled and not yet allocated.
struct Subject {
  /// `model_phase` is the phase of a model without `--phase`.
  Subject(const Arguments& arguments, Phase model_phase);
  Subject(const std::string& solver_file, const std::string& settings,
          const DeviceOptions& options);

  /// Into `--memory_limit`. Throws DoesNotFit.
  MemoryUse fit_memory();

  Model& model() { return solver ? solver->model() : *own_model; }
  /// Of a solver, the training net, or with `--phase=TEST` the first test net.
  Net& net() { return model().net(net_index); }

  std::unique_ptr<Backend> device;
  std::unique_ptr<Solver> solver;
  std::unique_ptr<Model> own_model;
  int net_index = 0;
  bool is_model_file = false;
  std::vector<std::string>
      weights;  ///< Those of `--weights`, or the model file. They are not loaded.

 private:
  void open_solver(const std::string& path, const std::string& settings,
                   const DeviceOptions& options);
  void open_trained(const std::string& path);
};

}  // namespace lungo::tool

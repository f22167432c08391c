// What a run is made of, by which `--snapshot=auto` tells its own snapshots from another run's.
#pragma once

#include "train/snapshot/resume.hpp"
#include "train/training.hpp"

namespace lungo {

/// The training data, the net and the settings of the update. The solver need not be allocated.
NamedValues recipe_of(const Solver& solver);
/// Adds the files that the run starts from. It does nothing if one is gone.
void add_first_weights(const std::vector<std::string>& paths, NamedValues& recipe);
/// Gives `recipe` the first weights of a run that is resumed.
void inherit_first_weights(const StoredRun& run, NamedValues& recipe);

/// Whether to resume from the newest snapshot, which is otherwise another run's. Throws Error if
/// either could be meant. `weights` are those that a new run would start from.
bool continues_run(const Solver& solver, NamedValues recipe,
                   const std::vector<std::string>& weights, const Snapshot& newest,
                   const TrainingOptions& options);

}  // namespace lungo

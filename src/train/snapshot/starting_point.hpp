// What a run starts from: first weights, or a snapshot.
#pragma once

#include "train/snapshot/resume.hpp"
#include "train/training.hpp"

namespace lungo {

/// From the options, or else from the solver's `weights`. They need not exist.
std::vector<std::string> first_weights_files(const Solver& solver, const TrainingOptions& options);
MatchedWeights first_weights(const Solver& solver, const TrainingOptions& options);

/// By TrainingOptions::snapshot, and checked against the solver. All workers get the same.
std::optional<Snapshot> snapshot_to_resume(const Solver& solver, const NamedValues& recipe,
                                           const TrainingOptions& options);

}  // namespace lungo

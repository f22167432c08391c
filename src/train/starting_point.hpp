// What a run starts from: first weights, or a snapshot.
#pragma once

#include "train/resume.hpp"
#include "train/training.hpp"

namespace lungo {

/// From the options, or else from the solver's `weights`.
MatchedWeights first_weights(const Solver& solver, const TrainingOptions& options);

/// `asked` is as TrainingOptions::snapshot. All workers get the same.
std::optional<Snapshot> snapshot_to_resume(const Solver& solver, const std::string& asked);

}  // namespace lungo

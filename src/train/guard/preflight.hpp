// Finds, before the first step, what would waste a run. None of it needs the solver allocated.
#pragma once

#include "runtime/weight_transfer.hpp"
#include "train/solver.hpp"

namespace lungo {

/// Throws for a solver that cannot be run, and warns of settings that are likely slips.
void check_settings(const Solver& solver);

/// The same for the first weights: those of `start`, and the fillers' for the rest.
void check_first_weights(const Solver& solver, const MatchedWeights& start);

}  // namespace lungo

// Brings the workers of a job into step before they train.
#pragma once

#include "train/solver.hpp"

namespace lungo {

/// Throws Error unless every worker has the same net and schedule, and their sums come out right.
/// Then it gives all of them the first worker's weights. The solver must be allocated.
void start_workers(Solver& solver);

}  // namespace lungo

// Finds where a step stops being finite.
#pragma once

#include "train/solver.hpp"

namespace lungo {

/// Rehearses the next step on every worker, and names the first layer whose result is not finite,
/// with the records behind it.
Diagnostic search_for_non_finite(Solver& solver);

}  // namespace lungo

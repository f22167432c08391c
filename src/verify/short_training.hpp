// A few steps of a solver, on an LMDB made for the purpose.
#pragma once

#include "verify/trial.hpp"

namespace lungo::verify {

/// The weights afterwards. Clipping, decay, `iter_size` and the loader all bear on them.
Arrays train_briefly(const std::string& solver_type, Backend& device, Index most_rows = 0);

}  // namespace lungo::verify

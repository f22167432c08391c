// The gradient checker, on a device that is open already.
#pragma once

#include "verify/comparison.hpp"

namespace lungo::verify {

struct GradientCheck {
  bool optimize = false;
  std::uint64_t seed = 1;
  Index most_probes = 64;  ///< A larger input or weight is sampled.
};

/// As the public one, in lungo/gradient_check.hpp.
Difference check_gradients(const LayerCase& layer, Backend& device,
                           const GradientCheck& check = {});

}  // namespace lungo::verify

// The logistic function and its integral, in forms that are finite for every finite argument.
#pragma once

#include <cmath>

#include "lungo/activation.hpp"

namespace lungo {

using activations::sigmoid;

/// log(1 + e^x)
LUNGO_KERNEL float softplus(float x) {
  return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x)));
}

}  // namespace lungo

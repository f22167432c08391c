// The plain path's matrix product.
#pragma once

#include "device/backend.hpp"

namespace lungo {

/// One of the batch. Its sizes fit an int.
void openblas_multiply(const MatrixProduct& p, const float* a, const float* b, float* c);
std::string openblas_version();

}  // namespace lungo

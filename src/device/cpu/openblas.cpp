#include "device/cpu/openblas.hpp"

#include <cblas.h>

#include "base/full_library.hpp"

namespace lungo {

void openblas_multiply(const MatrixProduct& p, const float* a, const float* b, float* c) {
  const auto m = static_cast<int>(p.m);
  const auto n = static_cast<int>(p.n);
  const auto k = static_cast<int>(p.k);
  cblas_sgemm(CblasRowMajor, p.transpose_a ? CblasTrans : CblasNoTrans,
              p.transpose_b ? CblasTrans : CblasNoTrans, m, n, k, p.alpha, a, p.transpose_a ? m : k,
              b, p.transpose_b ? k : n, p.beta, c, n);
}
LUNGO_OFFER(openblas_multiply);

std::string openblas_version() {
  return openblas_get_config();
}
LUNGO_OFFER(openblas_version);

}  // namespace lungo

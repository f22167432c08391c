// The calls of cuBLAS that Lungo makes.
#include <cublas_v2.h>

#include "stand_in/gpu.hpp"

using stand_in::LockedGpu;

namespace {

using Index = std::int64_t;

struct Handle {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  bool tf32 = false;
};

Handle& state_of(cublasHandle_t handle) {
  return *reinterpret_cast<Handle*>(handle);
}

// A batch of column-major matrices, which are rows x columns after any transposing.
struct Matrices {
  const float* first;
  bool transposed;
  Index rows;
  Index columns;
  Index leading;
  Index stride;

  const float& at(Index matrix, Index row, Index column) const {
    return first[matrix * stride + (transposed ? row * leading + column : column * leading + row)];
  }
  bool lie_in(const stand_in::Memory& memory, Index batch) const {
    const Index floats = &at(batch - 1, rows - 1, columns - 1) + 1 - first;
    return leading >= (transposed ? columns : rows) && memory.holds(first, floats * sizeof(float));
  }
};

void multiply(const Matrices& a, const Matrices& b, const Matrices& c, Index batch, float alpha,
              float beta) {
  for (Index matrix = 0; matrix < batch; ++matrix) {
    for (Index column = 0; column < c.columns; ++column) {
      for (Index row = 0; row < c.rows; ++row) {
        double sum = 0;
        for (Index i = 0; i < a.columns; ++i) sum += a.at(matrix, row, i) * b.at(matrix, i, column);
        auto& result = const_cast<float&>(c.at(matrix, row, column));
        result = static_cast<float>(alpha * sum + (beta == 0 ? 0 : beta * result));
      }
    }
  }
}

}  // namespace

// The names and the signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(new Handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete &state_of(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  state_of(handle).tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  state_of(handle).stream = stream;
  state_of(handle).workspace = nullptr;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  const LockedGpu gpu;
  if (!gpu->expect(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0 &&
                       gpu->memory.holds(workspace, bytes),
                   "cuBLAS's workspace must be on the GPU, at a 256-byte boundary")) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  gpu->memory.seal(workspace);
  state_of(handle).workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t turn_a,
                                            cublasOperation_t turn_b, Index m, Index n, Index k,
                                            const float* alpha, const float* a_first,
                                            Index a_leading, long long a_stride,
                                            const float* b_first, Index b_leading,
                                            long long b_stride, const float* beta, float* c_first,
                                            Index c_leading, long long c_stride, Index batch) {
  const Matrices a{a_first, turn_a == CUBLAS_OP_T, m, k, a_leading, a_stride};
  const Matrices b{b_first, turn_b == CUBLAS_OP_T, k, n, b_leading, b_stride};
  const Matrices c{c_first, false, m, n, c_leading, c_stride};
  const LockedGpu gpu;
  const stand_in::Memory& memory = gpu->memory;
  if (!gpu->expect(state_of(handle).workspace != nullptr, "cuBLAS has lost its workspace") ||
      !gpu->expect(a.lie_in(memory, batch) && b.lie_in(memory, batch) && c.lie_in(memory, batch),
                   "each matrix must lie in one block")) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  gpu->controls.counts.tf32_products += state_of(handle).tf32 ? 1 : 0;
  const bool faults = ++gpu->controls.counts.products == gpu->controls.settings.faulting_product;
  const cudaError_t status =
      gpu->queue(state_of(handle).stream, [=, &fault = gpu->fault, times = *alpha, kept = *beta] {
        if (faults) fault = cudaErrorIllegalAddress;
        multiply(a, b, c, batch, times, kept);
      });
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

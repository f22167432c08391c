// From the statuses of CUDA, cuDNN and cuBLAS to errors that name the real cause.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <string>

#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo::cuda {

/// Each throws unless the status is success. `doing` completes "the GPU failed while".
void check(cudaError_t status, const char* doing);
void check(cudnnStatus_t status, const char* doing);
void check(cublasStatus_t status, const char* doing);

/// Whether cuDNN merely declines, so that another engine may do. Engines do that with several
/// statuses. Running out of memory, a misplaced pointer and a failed execution are not among them.
bool is_refusal(cudnnStatus_t status);
/// The status and whatever cuDNN has said of it. Call it at once: cuDNN keeps only its last words.
std::string reason_for(cudnnStatus_t status);

/// `needed_bytes` is 0 if a library asked for the memory, and did not say how much.
Error out_of_memory(const std::string& purpose, Index needed_bytes);

/// Throws, before a library can fault, unless the pointer is a multiple of `bytes`.
void require_aligned(const void* pointer, Index bytes, const char* what);

}  // namespace lungo::cuda

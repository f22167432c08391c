#include "device/cuda/status.hpp"

#include <fmt/core.h>

#include <array>

#include "base/units.hpp"
#include "device/backend.hpp"

namespace lungo::cuda {
namespace {

// Below this, a library that fails to start is most likely short of memory.
constexpr std::size_t kStartUpBytes = std::size_t{512} << 20;

struct MemoryState {
  std::size_t free = 0;
  std::size_t total = 0;
};

MemoryState memory_state() {
  MemoryState state;
  cudaMemGetInfo(&state.free, &state.total);
  return state;
}

// These come from work that was queued earlier, and last until the process ends.
bool is_sticky(cudaError_t status) {
  return status == cudaErrorIllegalAddress || status == cudaErrorLaunchTimeout ||
         status == cudaErrorAssert || status == cudaErrorECCUncorrectable ||
         (status >= cudaErrorHardwareStackError && status <= cudaErrorLaunchFailure);
}

// A library's failure is often only the echo of such an error.
void rethrow_earlier_fault() {
  const cudaError_t status = cudaDeviceSynchronize();
  if (is_sticky(status)) check(status, "");
}

std::string last_words() {
  std::array<char, 1024> words{};
  cudnnGetLastErrorString(words.data(), words.size());
  return words.data();
}

Error library_failure(const char* doing, const std::string& status) {
  return Error(fmt::format("the GPU failed while {}: {}", doing, status),
               "run `lungo selftest --gpu=N`; `--cudnn=false` computes convolutions another way");
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  const std::string reason =
      fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
  if (is_sticky(status)) throw DeviceFault("the GPU has failed: " + reason);
  if (status == cudaErrorMemoryAllocation) throw out_of_memory(doing, 0);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    throw Error("this build has no code for this GPU: " + reason,
                "build again with the GPU's architecture in CMAKE_CUDA_ARCHITECTURES");
  }
  throw Error(fmt::format("the GPU failed while {}: {}", doing, reason),
              "check the GPU with `nvidia-smi` and `lungo selftest --gpu=N`");
}

void check(cudnnStatus_t status, const char* doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string detail = last_words();
  rethrow_earlier_fault();
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED) throw std::bad_alloc();
  const bool vague =
      status == CUDNN_STATUS_NOT_INITIALIZED || status == CUDNN_STATUS_INTERNAL_ERROR;
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
      (vague && memory_state().free < kStartUpBytes)) {
    throw out_of_memory(doing, 0);
  }
  const Error error = library_failure(doing, cudnnGetErrorString(status));
  throw detail.empty() ? error : error.with_note("cuDNN says: " + detail);
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  rethrow_earlier_fault();
  if (status == CUBLAS_STATUS_ALLOC_FAILED ||
      (status == CUBLAS_STATUS_NOT_INITIALIZED && memory_state().free < kStartUpBytes)) {
    throw out_of_memory(doing, 0);
  }
  throw library_failure(doing, cublasGetStatusName(status));
}

bool is_refusal(cudnnStatus_t status) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return true;
  if (status != CUDNN_STATUS_BAD_PARAM && status != CUDNN_STATUS_BAD_PARAM_OUT_OF_BOUND &&
      status != CUDNN_STATUS_INTERNAL_ERROR &&
      status != CUDNN_STATUS_INTERNAL_ERROR_UNEXPECTED_VALUE &&
      status != CUDNN_STATUS_INTERNAL_ERROR_BAD_LAUNCH_PARAM) {
    return false;
  }
  rethrow_earlier_fault();
  return status != CUDNN_STATUS_INTERNAL_ERROR || memory_state().free >= kStartUpBytes;
}

std::string reason_for(cudnnStatus_t status) {
  const std::string detail = last_words();
  return cudnnGetErrorString(status) +
         (detail.empty() ? "" : ": " + detail.substr(0, detail.find('\n')));
}

Error out_of_memory(const std::string& purpose, Index needed_bytes) {
  cudaGetLastError();  // Clears the error, which is not sticky.
  const MemoryState state = memory_state();
  return Error(
      fmt::format("the GPU is out of memory for {}: {}{} of its {} are free", purpose,
                  needed_bytes > 0 ? format_bytes(needed_bytes) + " are needed, and " : "",
                  format_bytes(static_cast<Index>(state.free)),
                  format_bytes(static_cast<Index>(state.total))),
      "lower `batch_size` and raise `iter_size` by the same factor, lower `--workspace_limit`, or "
      "end other programs on the GPU");
}

void require_aligned(const void* pointer, Index bytes, const char* what) {
  const auto excess = reinterpret_cast<std::uintptr_t>(pointer) % bytes;
  if (excess == 0) return;
  throw Error(
      fmt::format("the address of {} is {} bytes past a {}-byte boundary", what, excess, bytes),
      "pass tensors and scratch as they were lent; in a built-in layer, report this fault");
}

}  // namespace lungo::cuda

// Finding and opening a GPU. The CUDA device lives in a module of its own, liblungo_cuda.so, so
// that a run on the CPU never loads cuDNN or cuBLAS.
#pragma once

#include <bit>
#include <optional>

#include "device/backend.hpp"

namespace lungo {

struct Gpu {
  std::string name;
  int architecture = 0;  ///< 90 for sm_90.
  int multiprocessors = 0;
  Index total_bytes = 0;
  Index free_bytes = 0;
};

/// CUDA does not say what a process holds on a GPU. These are allowances for its context with
/// cuBLAS's and cuDNN's handles, and for the kernels that it loads as they are first used. The
/// context has a stack of 1 KiB for each of a multiprocessor's threads, which are 2,048 at most.
constexpr Index cuda_context_bytes(Index multiprocessors) {
  return (320 + 2 * multiprocessors) << 20;
}
constexpr Index kCudaKernelsBytes = Index{128} << 20;
/// Where the gradients of filters wait in a training step, to be added several at a time.
constexpr Index kWaitingGradientsBytes = Index{16} << 20;

/// A sixteenth of the memory or a little less: a power of two, which stays the same from run to
/// run. cuDNN pads thin channels in its workspace, and needs that to reach the tensor cores.
constexpr Index workspace_bytes_for(Index memory_bytes) {
  const auto share =
      static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(memory_bytes / 16)));
  return std::max(share, kUsualWorkspaceBytes);
}

struct GpuSurvey {
  Versions versions;
  std::vector<std::string> files;  ///< That NVIDIA's libraries were loaded from.
  std::vector<Gpu> gpus;
  std::optional<Diagnostic> obstacle;  ///< Why no GPU can be used.
};

/// Why there is no GPU to use, or nothing if there is one. It does not load the module.
std::optional<Diagnostic> obstacle_to_gpu();

/// Asks in a child process, so that this one can still fork workers. 0 if there is an obstacle.
int count_gpus_without_starting_cuda();

/// Throws Error with the reason if the GPU cannot be used.
std::unique_ptr<Backend> open_gpu(int index, const DeviceOptions& options);

GpuSurvey survey_gpus();

/// What the module exports, as `lungo_cuda_module`.
struct CudaModule {
  const char* version;  ///< Lungo's.
  std::unique_ptr<Backend> (*open)(int index, const DeviceOptions& options);
  void (*add_versions)(GpuSurvey& survey);
  void (*add_gpus)(GpuSurvey& survey);
};

}  // namespace lungo

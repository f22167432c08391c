// Sums over the GPUs of a process group, on a stream of their own, so that the GPU computes
// meanwhile.
#pragma once

#include "device/cuda/handles.hpp"
#include "device/gpu.hpp"
#include "distributed/process_group.hpp"

struct ncclComm;  // NOLINT(readability-identifier-naming)

namespace lungo::cuda {

/// Its calls block, and the process group's watchdog ends the process if they never return.
class NcclSums {
 public:
  /// Every worker makes one, on its own GPU. Throws Error if NCCL is not there.
  NcclSums(ProcessGroup& process_group, cudaStream_t compute);
  NcclSums(const NcclSums&) = delete;
  NcclSums& operator=(const NcclSums&) = delete;
  ~NcclSums();

  void begin(float* values, Index count);
  void finish();

 private:
  void order(cudaStream_t earlier, cudaStream_t later) const;

  ProcessGroup& process_group_;
  cudaStream_t compute_;
  Stream stream_ = make_stream();
  Event event_ = make_event();
  ncclComm* communicator_ = nullptr;
};

/// Adds nothing on a machine, or in a build, without NCCL.
void add_nccl_version(GpuSurvey& survey);

}  // namespace lungo::cuda

// Sums over the GPUs of a process group, on a stream of their own, so that the GPU computes
// meanwhile.
#pragma once

#include "device/cuda/handles.hpp"
#include "device/gpu.hpp"
#include "distributed/process_group.hpp"

struct ncclComm;  // NOLINT(readability-identifier-naming)

namespace lungo::cuda {

/// No call of NCCL's blocks. Every wait asks it for errors, so that a lost peer or link ends the
/// job at once, and the process group's watchdog ends a wait that has passed the workers' deadline.
class NcclSums {
 public:
  /// Every worker makes one, on its own GPU. Throws Error if NCCL is not there.
  explicit NcclSums(ProcessGroup& process_group);
  NcclSums(const NcclSums&) = delete;
  NcclSums& operator=(const NcclSums&) = delete;
  ~NcclSums();

  /// These three throw DeviceFault once NCCL has failed.
  void begin(float* values, Index count, cudaStream_t compute);
  void finish(cudaStream_t compute);
  /// For a stream that may be waiting for a sum.
  void wait_for(cudaStream_t stream);

 private:
  /// Whether NCCL has done what it was last asked to.
  bool is_ready();
  void order(cudaStream_t earlier, cudaStream_t later) const;

  ProcessGroup& process_group_;
  Stream stream_ = make_stream();
  Event event_ = make_event();
  ncclComm* communicator_ = nullptr;
  std::string failure_;
};

/// Adds nothing on a machine, or in a build, without NCCL.
void add_nccl_version(GpuSurvey& survey);

}  // namespace lungo::cuda

#include "device/cuda/nccl_sums.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>

#include "device/nvidia_libraries.hpp"

#ifdef LUNGO_WITH_NCCL
#include <nccl.h>
#endif

namespace lungo::cuda {

#ifdef LUNGO_WITH_NCCL

namespace {

constexpr const char* kNccl = "libnccl.so.2";

// NCCL is loaded on first use, so that one GPU needs none. Null if there is none.
void* nccl_symbol(const char* name) {
  if (void* found = dlsym(RTLD_DEFAULT, name)) return found;
  static void* const kLibrary = load_nvidia_library(kNccl);
  return kLibrary != nullptr ? dlsym(kLibrary, name) : nullptr;
}

template <typename Function>
Function* nccl_function(const char* name) {
  if (void* found = nccl_symbol(name)) return reinterpret_cast<Function*>(found);
  throw Error(fmt::format("several GPUs need NCCL, and `{}` cannot be loaded", kNccl),
              "activate a Python environment that has PyTorch, or install NCCL, or add its folder "
              "to LD_LIBRARY_PATH");
}

#define LUNGO_NCCL(name) nccl_function<decltype(name)>(#name)

void check_nccl(ncclResult_t result, const char* doing) {
  if (result == ncclSuccess) return;
  throw Error(
      fmt::format("NCCL failed while {}: {}", doing, LUNGO_NCCL(ncclGetErrorString)(result)),
      "give each worker a GPU of its own, and run again with NCCL_DEBUG=WARN");
}

}  // namespace

void add_nccl_version(GpuSurvey& survey) {
  if (nccl_symbol("ncclGetVersion") == nullptr) return;
  int version = 0;
  check_nccl(LUNGO_NCCL(ncclGetVersion)(&version), "giving its version");
  survey.versions.emplace_back(
      "NCCL", fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100));
  survey.files.push_back(file_of_loaded_library(kNccl));
}

NcclSums::NcclSums(ProcessGroup& process_group, cudaStream_t compute)
    : process_group_(process_group), compute_(compute) {
  ncclUniqueId id{};
  if (process_group.leads()) check_nccl(LUNGO_NCCL(ncclGetUniqueId)(&id), "starting");
  std::memcpy(id.internal, process_group.leaders({id.internal, sizeof id.internal}).data(),
              sizeof id);
  process_group.note_progress();
  check_nccl(LUNGO_NCCL(ncclCommInitRank)(&communicator_, process_group.workers(), id,
                                          process_group.seat().worker),
             "connecting the GPUs");
}

// After an error the others may never come, and only aborting does not wait for them.
NcclSums::~NcclSums() {
  if (std::uncaught_exceptions() == 0) cudaStreamSynchronize(stream_.get());
  reinterpret_cast<decltype(ncclCommAbort)*>(nccl_symbol("ncclCommAbort"))(communicator_);
}

void NcclSums::begin(float* values, Index count) {
  static auto* const kAllReduce = LUNGO_NCCL(ncclAllReduce);
  order(compute_, stream_.get());
  process_group_.note_progress();
  check_nccl(kAllReduce(values, values, count, ncclFloat, ncclSum, communicator_, stream_.get()),
             "adding over the GPUs");
}

#else

void add_nccl_version(GpuSurvey& /*survey*/) {}

NcclSums::NcclSums(ProcessGroup& process_group, cudaStream_t compute)
    : process_group_(process_group), compute_(compute) {
  throw Error("several GPUs need NCCL, and this Lungo was built without it",
              "install NCCL with its header, and build again");
}

NcclSums::~NcclSums() = default;

void NcclSums::begin(float* /*values*/, Index /*count*/) {}

#endif

void NcclSums::finish() {
  order(stream_.get(), compute_);
}

void NcclSums::order(cudaStream_t earlier, cudaStream_t later) const {
  check(cudaEventRecord(event_.get(), earlier), "adding over the GPUs");
  check(cudaStreamWaitEvent(later, event_.get(), 0), "adding over the GPUs");
}

}  // namespace lungo::cuda

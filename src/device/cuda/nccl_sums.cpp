#include "device/cuda/nccl_sums.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>
#include <thread>

#include "device/nvidia_libraries.hpp"

#ifdef LUNGO_WITH_NCCL
#include <nccl.h>
#endif

namespace lungo::cuda {
namespace {

constexpr const char* kAdding = "adding over the GPUs";

template <typename Holds>
void poll_until(const Holds& holds) {
  while (!holds()) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

}  // namespace

#ifdef LUNGO_WITH_NCCL

namespace {

constexpr const char* kNccl = "libnccl.so.2";
constexpr const char* kNcclHelp =
    "give each worker a GPU of its own, and run again with NCCL_DEBUG=WARN; `--snapshot=auto` goes "
    "on from the newest snapshot";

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
  if (result == ncclSuccess || result == ncclInProgress) return;
  throw Error(
      fmt::format("NCCL failed while {}: {}", doing, LUNGO_NCCL(ncclGetErrorString)(result)),
      kNcclHelp);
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

NcclSums::NcclSums(ProcessGroup& process_group) : process_group_(process_group) {
  ncclUniqueId id{};
  if (process_group.leads()) check_nccl(LUNGO_NCCL(ncclGetUniqueId)(&id), "starting");
  std::memcpy(id.internal, process_group.leaders({id.internal, sizeof id.internal}).data(),
              sizeof id);
  process_group.note_progress();
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  check_nccl(LUNGO_NCCL(ncclCommInitRankConfig)(&communicator_, process_group.workers(), id,
                                                process_group.seat().worker, &config),
             "connecting the GPUs");
  poll_until([&] { return is_ready(); });
}

// After an error the others may never come, and only aborting does not wait for them.
NcclSums::~NcclSums() {
  try {
    if (std::uncaught_exceptions() == 0) wait_for(stream_.get());
    if (communicator_ != nullptr) LUNGO_NCCL(ncclCommAbort)(communicator_);
  } catch (const Error&) {
    return;  // It has been aborted, or the GPU is lost.
  }
}

// Aborting lets the GPU go on with sums that are not whole, so nothing of it may be read again.
bool NcclSums::is_ready() {
  static auto* const kGetState = LUNGO_NCCL(ncclCommGetAsyncError);
  if (communicator_ != nullptr) {
    ncclResult_t state = ncclSuccess;
    if (const ncclResult_t asked = kGetState(communicator_, &state); asked != ncclSuccess)
      state = asked;
    if (state == ncclSuccess || state == ncclInProgress) return state == ncclSuccess;
    failure_ = LUNGO_NCCL(ncclGetErrorString)(state);
    LUNGO_NCCL(ncclCommAbort)(std::exchange(communicator_, nullptr));
  }
  throw DeviceFault("NCCL has failed between the GPUs: " + failure_, kNcclHelp);
}

void NcclSums::begin(float* values, Index count, cudaStream_t compute) {
  static auto* const kAllReduce = LUNGO_NCCL(ncclAllReduce);
  is_ready();
  order(compute, stream_.get());
  process_group_.note_progress();
  check_nccl(kAllReduce(values, values, count, ncclFloat, ncclSum, communicator_, stream_.get()),
             kAdding);
  poll_until([&] { return is_ready(); });  // Until then, the sum is not even on its stream.
}

#else

void add_nccl_version(GpuSurvey& /*survey*/) {}

NcclSums::NcclSums(ProcessGroup& process_group) : process_group_(process_group) {
  throw Error("several GPUs need NCCL, and this Lungo was built without it",
              "install NCCL with its header, and build again");
}

NcclSums::~NcclSums() = default;

bool NcclSums::is_ready() {
  return true;
}

void NcclSums::begin(float* /*values*/, Index /*count*/, cudaStream_t /*compute*/) {}

#endif

void NcclSums::finish(cudaStream_t compute) {
  order(stream_.get(), compute);
}

void NcclSums::wait_for(cudaStream_t stream) {
  poll_until([&] {
    const cudaError_t status = cudaStreamQuery(stream);
    is_ready();
    if (status != cudaErrorNotReady) check(status, kAdding);
    return status == cudaSuccess;
  });
}

void NcclSums::order(cudaStream_t earlier, cudaStream_t later) const {
  check(cudaEventRecord(event_.get(), earlier), kAdding);
  check(cudaStreamWaitEvent(later, event_.get(), 0), kAdding);
}

}  // namespace lungo::cuda

#include "device/cuda/pinned_staging.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "device/alignment.hpp"

namespace lungo::cuda {
namespace {

constexpr const char* kSending = "receiving a batch";

PinnedMemory allocate_pinned(Index floats) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocHost(&memory, floats * kFloatBytes);
  if (status == cudaErrorMemoryAllocation) {
    throw Error(fmt::format("this machine cannot pin {} of its own memory for a batch",
                            format_bytes(floats * kFloatBytes)),
                "lower `prefetch` or `batch_size`");
  }
  check(status, "pinning memory");
  return PinnedMemory(static_cast<float*>(memory));
}

}  // namespace

PinnedStaging::PinnedStaging(Backend& device, int gpu, CommandQueue& compute, int slots,
                             Index floats_each)
    : gpu_(gpu), compute_(compute) {
  for (int i = 0; i < slots; ++i) slots_.push_back({allocate_pinned(floats_each), make_event()});
  for (Landing& landing : landings_) {
    landing = {device.allocate(floats_each, "incoming batches"), make_event()};
  }
}

// Freeing the landings waits for the work that reads them.
PinnedStaging::~PinnedStaging() {
  cudaStreamSynchronize(upload_.get());
}

std::vector<float*> PinnedStaging::slots() {
  std::vector<float*> pointers;
  for (const Slot& slot : slots_) pointers.push_back(slot.memory.get());
  return pointers;
}

void PinnedStaging::send(int slot, Index floats, const std::function<void(const float*)>& unpack) {
  const Slot& from = slots_[slot];
  const Landing& landing = landings_[sent_++ % 2];

  check(cudaStreamWaitEvent(upload_.get(), landing.emptied.get(), 0), kSending);
  check(cudaMemcpyAsync(landing.memory.get(), from.memory.get(), floats * kFloatBytes,
                        cudaMemcpyHostToDevice, upload_.get()),
        kSending);
  check(cudaEventRecord(from.uploaded.get(), upload_.get()), kSending);

  check(cudaStreamWaitEvent(compute_.stream(), from.uploaded.get(), 0), kSending);
  unpack(landing.memory.get());
  check(cudaEventRecord(landing.emptied.get(), compute_.stream()), kSending);
}

void PinnedStaging::wait_until_reusable(int slot) {
  check(cudaSetDevice(gpu_), kSending);  // Each thread has a current GPU of its own.
  check(cudaEventSynchronize(slots_[slot].uploaded.get()), kSending);
}

}  // namespace lungo::cuda

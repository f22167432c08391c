// The calls of the CUDA runtime that Lungo makes.
#include <unistd.h>

#include <cstring>
#include <utility>
#include <vector>

#include "stand_in/gpu.hpp"

using stand_in::LockedGpu;
using stand_in::Mark;

namespace {

thread_local bool has_chosen_gpu = false;

struct Event : Mark {
  bool keeps_time = false;
};

Event& mark_of(cudaEvent_t event) {
  return *reinterpret_cast<Event*>(event);
}

bool is_pinned(const stand_in::Gpu& gpu, const void* pointer) {
  const auto* first = static_cast<const char*>(pointer);
  auto block = gpu.pinned.upper_bound(first);
  return block != gpu.pinned.begin() && (--block, first < block->first + block->second);
}

}  // namespace

// The names and the signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cudaError_t cudaDriverGetVersion(int* version) {
  *version = static_cast<int>(LockedGpu()->controls.settings.driver);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const stand_in::Settings settings = LockedGpu()->controls.settings;
  if (settings.driver < CUDART_VERSION / 1000 * 1000) return cudaErrorInsufficientDriver;
  if (settings.gpus == 0) return cudaErrorNoDevice;
  *count = static_cast<int>(settings.gpus);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int index) {
  has_chosen_gpu = true;
  const LockedGpu gpu;
  gpu->index = index;
  return index >= 0 && index < gpu->controls.settings.gpus ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*index*/) {
  const auto architecture = static_cast<int>(LockedGpu()->controls.settings.architecture);
  *properties = {};
  std::strcpy(properties->name, "stand-in GPU");
  properties->major = architecture / 10;
  properties->minor = architecture % 10;
  properties->multiProcessorCount = 1;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() {
  return LockedGpu()->fault;
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const LockedGpu gpu;
  *total = gpu->controls.settings.capacity;
  *free = *total - std::min(*total, gpu->memory.used());
  return gpu->fault;
}

cudaError_t cudaMalloc(void** block, std::size_t bytes) {
  const LockedGpu gpu;
  if (gpu->fault != cudaSuccess) return gpu->fault;
  ++gpu->controls.counts.allocations;
  const stand_in::Settings& settings = gpu->controls.settings;
  const bool fits = gpu->memory.used() + bytes <= static_cast<std::size_t>(settings.capacity);
  *block = fits ? gpu->memory.allocate(bytes, settings.computes != 0) : nullptr;
  return *block != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* block) {
  const LockedGpu gpu;
  gpu->finish_all();
  const bool known = gpu->expect(gpu->memory.release(block), "cudaFree needs a block");
  return known ? gpu->fault : cudaErrorInvalidValue;
}

cudaError_t cudaMallocHost(void** block, std::size_t bytes) {
  const LockedGpu gpu;
  ++gpu->controls.counts.allocations;
  *block = std::malloc(bytes);
  if (*block == nullptr) return cudaErrorMemoryAllocation;
  gpu->pinned[static_cast<char*>(*block)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* block) {
  const LockedGpu gpu;
  gpu->finish_all();
  gpu->pinned.erase(static_cast<char*>(block));
  std::free(block);
  return gpu->fault;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = LockedGpu()->create_stream();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  LockedGpu()->destroy_stream(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  const LockedGpu gpu;
  while (gpu->is_stalled) pause();
  ++gpu->controls.counts.waits;
  const auto stream = gpu->stream(handle);
  return stream ? gpu->reach({stream, stream->queued()}) : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  const LockedGpu gpu;
  const auto stream = gpu->stream(handle);
  if (!stream) return cudaErrorInvalidResourceHandle;
  if (gpu->is_stalled) return cudaErrorNotReady;
  // To ask twice about the same work is to wait for it.
  if (std::exchange(stream->queried_at, stream->queued()) == stream->queued())
    gpu->reach({stream, stream->queued()});
  return stream->waiting.empty() ? gpu->fault : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() {
  const LockedGpu gpu;
  ++gpu->controls.counts.waits;
  return gpu->finish_all();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = reinterpret_cast<cudaEvent_t>(new Event{{}, (flags & cudaEventDisableTiming) == 0});
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const LockedGpu gpu;
  delete &mark_of(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  const LockedGpu gpu;
  const auto stream = gpu->stream(handle);
  if (!stream) return cudaErrorInvalidResourceHandle;
  Event& own = mark_of(event);
  own = {{stream, stream->queued(), gpu->time}, own.keeps_time};
  gpu->is_timing ^= own.keeps_time;
  return gpu->fault;
}

cudaError_t cudaEventElapsedTime(float* taken, cudaEvent_t start, cudaEvent_t end) {
  const LockedGpu gpu;
  ++gpu->controls.counts.timings;
  const Event& last = mark_of(end);
  if (!mark_of(start).keeps_time || !last.keeps_time) return cudaErrorInvalidResourceHandle;
  *taken = static_cast<float>(last.time - mark_of(start).time);
  return last.stream->finished < last.position ? cudaErrorNotReady : gpu->fault;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const LockedGpu gpu;
  return gpu->queue_wait(stream, mark_of(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const LockedGpu gpu;
  ++gpu->controls.counts.event_waits;
  if (!gpu->expect(has_chosen_gpu, "each thread must choose its GPU"))
    return cudaErrorInvalidDevice;
  return gpu->reach(mark_of(event));
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  const LockedGpu gpu;
  ++gpu->controls.counts.fills;
  if (!gpu->expect(gpu->memory.holds(to, bytes), "a fill must lie in one block")) {
    return cudaErrorInvalidValue;
  }
  return gpu->queue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const LockedGpu gpu;
  stand_in::Counts& counts = gpu->controls.counts;
  const bool up = kind == cudaMemcpyHostToDevice;
  const bool down = kind == cudaMemcpyDeviceToHost;
  ++(up ? counts.uploads : (down ? counts.downloads : counts.device_copies));
  counts.uploaded_bytes += up ? static_cast<std::int64_t>(bytes) : 0;
  if (!gpu->expect(gpu->memory.holds(from, bytes) != up && gpu->memory.holds(to, bytes) != down,
                   "a copy must go the way that it says, within one block at each end")) {
    return cudaErrorInvalidValue;
  }
  // CUDA takes ordinary memory at once, but reads pinned memory only when the copy runs.
  if (up && !is_pinned(*gpu, from)) {
    const std::vector<char> taken(static_cast<const char*>(from),
                                  static_cast<const char*>(from) + bytes);
    return gpu->queue(stream, [=] { std::memcpy(to, taken.data(), bytes); });
  }
  return gpu->queue(stream, [=] { std::memcpy(to, from, bytes); });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

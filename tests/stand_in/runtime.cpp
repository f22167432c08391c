// The calls of the CUDA runtime that Lungo makes.
#include <cstddef>
#include <cstring>
#include <numeric>
#include <vector>

#include "lungo/device.hpp"
#include "stand_in/gpu.hpp"

using stand_in::LockedGpu;
using stand_in::Mark;

namespace {

using lungo::Index;

thread_local bool has_chosen_gpu = false;

Mark& mark_of(cudaEvent_t event) {
  return *reinterpret_cast<Mark*>(event);
}

bool is_pinned(const stand_in::Gpu& gpu, const void* pointer) {
  const auto* first = static_cast<const char*>(pointer);
  auto block = gpu.pinned.upper_bound(first);
  return block != gpu.pinned.begin() && (--block, first < block->first + block->second);
}

// Steps through the items by a stride near the golden ratio, so that neighbours run far apart.
void run_shuffled(const lungo::Launch& launch, const void* functor, Index start) {
  Index stride = launch.count * 5 / 8 + 1;
  while (std::gcd(stride, launch.count) != 1) ++stride;
  Index item = start % launch.count;
  for (Index done = 0; done < launch.count; ++done, item = (item + stride) % launch.count) {
    launch.run_on_cpu(functor, item, item + 1);
  }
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
  ++gpu->controls.counts.waits;
  const auto stream = gpu->stream(handle);
  return stream ? gpu->reach({stream, stream->queued()}) : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  const LockedGpu gpu;
  const auto stream = gpu->stream(handle);
  if (!stream) return cudaErrorInvalidResourceHandle;
  return stream->waiting.empty() ? gpu->fault : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() {
  const LockedGpu gpu;
  ++gpu->controls.counts.waits;
  return gpu->finish_all();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = reinterpret_cast<cudaEvent_t>(new Mark);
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
  mark_of(event) = {stream, stream->queued()};
  return gpu->fault;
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

// Machine code for a GPU cannot run here. The kernel's first argument is the start of its Launch,
// which also holds the same functor as compiled for the CPU.
cudaError_t cudaLaunchKernel(const void* /*entry*/, dim3 grid, dim3 block, void** arguments,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
  static_assert(offsetof(lungo::Launch, count) == 0);
  const lungo::Launch launch = *static_cast<const lungo::Launch*>(arguments[0]);
  const LockedGpu gpu;
  const Index number = ++gpu->controls.counts.kernels;
  if (!gpu->expect(
          grid.x > 0 && block.x > 0 && block.x <= 1024 && launch.functor_bytes <= 4096,
          "a kernel needs a block, up to 1024 threads in each, and up to 4 KiB of arguments")) {
    return cudaErrorInvalidConfiguration;
  }
  const auto* bytes = static_cast<const char*>(arguments[1]);
  const std::vector<char> functor(bytes, bytes + launch.functor_bytes);
  return gpu->queue(stream, [=] { run_shuffled(launch, functor.data(), number); });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

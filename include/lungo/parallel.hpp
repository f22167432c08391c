// parallel_for: one function, run for every index, on the CPU or on a GPU.
//
//   LUNGO_KERNEL void twice(Index i, const float* x, float* y) { y[i] = 2 * x[i]; }
//   parallel_for<twice>(device, count, x, y);
//
// Items run in any order, so none may read or write what another writes. Arguments are copied, and
// must be plain values or pointers to the device's memory. lungo/channels.hpp has a form that moves
// 16 bytes at a time, and lungo/block.hpp one in which threads work together.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "lungo/device.hpp"
#include "lungo/host_device.hpp"

namespace lungo {

/// The function takes (row, column, ...). The CPU vectorises along a row.
struct Grid {
  Index rows = 0;
  Index columns = 0;
};

/// The function takes (index, ...), and each call is long enough to be worth a thread.
struct Tasks {
  Index count = 0;
};

namespace detail {

// std::tuple is not trivially copyable.
template <typename... Values>
struct Pack {
  template <auto Function, typename... Earlier>
  LUNGO_KERNEL void call(const Earlier&... earlier) const {
    Function(earlier...);
  }
  template <typename Function, typename... Earlier>
  LUNGO_KERNEL auto apply(const Function& function, const Earlier&... earlier) const {
    return function(earlier...);
  }

  // An empty struct has a byte all the same, which would differ from launch to launch.
  char end = 0;
};

template <typename First, typename... Rest>
struct Pack<First, Rest...> {
  explicit Pack(const First& head, const Rest&... tail) : first(head), rest(tail...) {}

  template <auto Function, typename... Earlier>
  LUNGO_KERNEL void call(const Earlier&... earlier) const {
    rest.template call<Function>(earlier..., first);
  }
  template <typename Function, typename... Earlier>
  LUNGO_KERNEL auto apply(const Function& function, const Earlier&... earlier) const {
    return rest.apply(function, earlier..., first);
  }

  First first;
  Pack<Rest...> rest;
};

template <auto Function, typename... Arguments>
struct Items {
  LUNGO_KERNEL void run(Index i) const { arguments.template call<Function>(i); }
  LUNGO_KERNEL void run(Index begin, Index end) const {
    LUNGO_INDEPENDENT
    for (Index i = begin; i < end; ++i) run(i);
  }

  Pack<Arguments...> arguments;
};

template <auto Function, typename... Arguments>
struct Cells {
  LUNGO_KERNEL void run(Index i) const {
    arguments.template call<Function>(i / columns, i % columns);
  }
  LUNGO_KERNEL void run(Index begin, Index end) const {
    for (Index row = begin / columns; row * columns < end; ++row) {
      const Index first = std::max<Index>(begin - row * columns, 0);
      const Index last = std::min(end - row * columns, columns);
      LUNGO_INDEPENDENT
      for (Index column = first; column < last; ++column) {
        arguments.template call<Function>(row, column);
      }
    }
  }

  Index columns;
  Pack<Arguments...> arguments;
};

// The functor is copied so that the compiler knows that no store can change it.
template <typename Functor>
void run_baseline(const void* erased, Index begin, Index end) {
  const Functor functor = *static_cast<const Functor*>(erased);
  functor.run(begin, end);
}

#ifdef __x86_64__
template <typename Functor>
__attribute__((target("avx2,fma"))) void run_avx2(const void* erased, Index begin, Index end) {
  const Functor functor = *static_cast<const Functor*>(erased);
  functor.run(begin, end);
}
#endif

bool cpu_has_avx2();

template <typename Functor>
void launch_on_cpu(Device& device, Index count, bool long_items, const Functor& functor) {
  static_assert(std::is_trivially_copyable_v<Functor>, "a kernel takes plain values only");
  if (count == 0) return;
  Launch launch{count, long_items, &functor, sizeof(Functor), run_baseline<Functor>};
#ifdef __x86_64__
  if (cpu_has_avx2()) launch.run_on_cpu = run_avx2<Functor>;
#endif
  device.launch(launch);
}

constexpr int kGpuThreads = 256;  // Of a block.

#ifdef __CUDACC__
template <typename Functor>
__global__ void __launch_bounds__(kGpuThreads)
    run_items(Index count, const __grid_constant__ Functor functor) {
  const Index step = Index{gridDim.x} * kGpuThreads;
#pragma unroll 1
  for (Index i = Index{blockIdx.x} * kGpuThreads + threadIdx.x; i < count; i += step)
    functor.run(i);
}

// A kernel is known only to the CUDA runtime of the binary that holds it, so it is queued there.
template <auto Kernel, int Threads, int ItemsInBlock>
int queue_on_gpu(const Launch& launch, void* stream) {
  constexpr Index kMostBlocks = 4096;  // Several times what any GPU holds at once.
  const Index blocks = std::min(divide_up(launch.count, ItemsInBlock), Index{kMostBlocks});
  void* arguments[] = {const_cast<Index*>(&launch.count), const_cast<void*>(launch.functor)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(Kernel), dim3(blocks), dim3(Threads),
                          arguments, 0, static_cast<cudaStream_t>(stream));
}

// A launch is replayed only while its arguments stay the same, and their padding never does. GCC 12
// loses its place after a long array of structs, which the padding after `mark` shows.
template <typename Functor>
const unsigned char* mask_of_padding() {
  struct Probe {
    Functor functor;
    alignas(Index) char mark;
    Index end;
  };
  static const auto kMask = [] {
    alignas(Probe) std::array<unsigned char, sizeof(Probe)> bytes{};
    bytes.fill(0xFF);
#if !defined(__CUDA_ARCH__) && __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(reinterpret_cast<Probe*>(bytes.data()));
#endif
    return bytes;
  }();
  const unsigned char* mark = kMask.data() + sizeof(Functor) + -sizeof(Functor) % alignof(Index);
  const bool is_right =
      mark[0] == 0xFF && std::count(mark + 1, mark + sizeof(Index), 0) == sizeof(Index) - 1;
  return is_right ? kMask.data() : nullptr;
}

// The kernel takes the count and the functor, and its blocks stride over the items.
template <auto Kernel, int Threads, int ItemsInBlock, typename Functor>
void launch_on_gpu(Device& device, Index count, const Functor& functor) {
  static_assert(std::is_trivially_copyable_v<Functor>, "a kernel takes plain values only");
  if (count == 0) return;
  device.launch({count, false, &functor, sizeof(Functor), nullptr,
                 queue_on_gpu<Kernel, Threads, ItemsInBlock>, mask_of_padding<Functor>()});
}

// parallel_for without the CPU's code.
template <auto Function, typename... Arguments>
void gpu_for(Device& device, Index count, Arguments... arguments) {
  using Functor = Items<Function, Arguments...>;
  launch_on_gpu<run_items<Functor>, kGpuThreads, kGpuThreads>(
      device, count, Functor{Pack<Arguments...>(arguments...)});
}
#endif

// Where nvcc has not compiled it, a GPU is given the CPU's launch, and says what is wrong.
template <typename Functor>
void launch(Device& device, Index count, bool long_items, const Functor& functor) {
#ifdef __CUDACC__
  if (device.is_gpu())
    return launch_on_gpu<run_items<Functor>, kGpuThreads, kGpuThreads>(device, count, functor);
#endif
  launch_on_cpu(device, count, long_items, functor);
}

// These two are parallel_for without the GPU's code, for a function that only a CPU is given.
template <auto Function, typename... Arguments>
void cpu_for(Device& device, Tasks tasks, Arguments... arguments) {
  launch_on_cpu(device, tasks.count, true,
                Items<Function, Arguments...>{Pack<Arguments...>(arguments...)});
}

template <auto Function, typename... Arguments>
void cpu_for(Device& device, Grid grid, Arguments... arguments) {
  launch_on_cpu(device, grid.rows * grid.columns, false,
                Cells<Function, Arguments...>{grid.columns, Pack<Arguments...>(arguments...)});
}

}  // namespace detail

template <auto Function, typename... Arguments>
void parallel_for(Device& device, Index count, Arguments... arguments) {
  using Functor = detail::Items<Function, Arguments...>;
  detail::launch(device, count, false, Functor{detail::Pack<Arguments...>(arguments...)});
}

template <auto Function, typename... Arguments>
void parallel_for(Device& device, Tasks tasks, Arguments... arguments) {
  using Functor = detail::Items<Function, Arguments...>;
  detail::launch(device, tasks.count, true, Functor{detail::Pack<Arguments...>(arguments...)});
}

template <auto Function, typename... Arguments>
void parallel_for(Device& device, Grid grid, Arguments... arguments) {
  using Functor = detail::Cells<Function, Arguments...>;
  detail::launch(device, grid.rows * grid.columns, false,
                 Functor{grid.columns, detail::Pack<Arguments...>(arguments...)});
}

}  // namespace lungo

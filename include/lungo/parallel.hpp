// parallel_for: one function, run for every index, on the CPU or on a GPU.
//
//   LUNGO_KERNEL void twice(Index i, const float* x, float* y) { y[i] = 2 * x[i]; }
//   parallel_for<twice>(device, count, x, y);
//
// Items run in any order, so none may read or write what another writes. Arguments are copied, and
// must be plain values or pointers to the device's memory.
#pragma once

#include <algorithm>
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
};

template <typename First, typename... Rest>
struct Pack<First, Rest...> {
  explicit Pack(const First& head, const Rest&... tail) : first(head), rest(tail...) {}

  template <auto Function, typename... Earlier>
  LUNGO_KERNEL void call(const Earlier&... earlier) const {
    rest.template call<Function>(earlier..., first);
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
Launch cpu_launch(Index count, bool long_items, const Functor& functor) {
  static_assert(std::is_trivially_copyable_v<Functor>, "a kernel takes plain values only");
  Launch launch{count, long_items, &functor, sizeof(Functor), run_baseline<Functor>};
#ifdef __x86_64__
  if (cpu_has_avx2()) launch.run_on_cpu = run_avx2<Functor>;
#endif
  return launch;
}

#ifdef __CUDACC__
template <typename Functor>
__global__ void gpu_entry(Index count, const __grid_constant__ Functor functor) {
  const Index step = Index{gridDim.x} * blockDim.x;
  for (Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) functor.run(i);
}

// A kernel is known only to the CUDA runtime of the binary that holds it, so it is queued there.
template <typename Functor>
int queue_on_gpu(const Launch& launch, void* stream) {
  constexpr Index kThreads = 256;
  constexpr Index kMostBlocks = 4096;  // Several times what any GPU holds at once.
  const Index blocks = std::min((launch.count + kThreads - 1) / kThreads, Index{kMostBlocks});
  void* arguments[] = {const_cast<Index*>(&launch.count), const_cast<void*>(launch.functor)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(gpu_entry<Functor>), dim3(blocks),
                          dim3(kThreads), arguments, 0, static_cast<cudaStream_t>(stream));
}
#endif

template <typename Functor>
void launch(Device& device, Index count, bool long_items, const Functor& functor) {
  if (count == 0) return;
  Launch erased = cpu_launch(count, long_items, functor);
#ifdef __CUDACC__
  erased.queue_on_gpu = queue_on_gpu<Functor>;
#endif
  device.launch(erased);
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

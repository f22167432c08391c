// How a GPU goes through a ChannelView. A thread keeps to a few neighbouring channels, so that what
// it needs of them, or sums for them, stays in its registers.
#pragma once

#include "lungo/error.hpp"
#include "lungo/operands.hpp"

namespace lungo::detail {

// A block takes one tile of columns, and one part of the positions. A column is `width` channels.
struct Tiling {
  Tiling(const ChannelView& of, int width, Index most_blocks)
      : view(of), columns(of.channels / width) {
    const Index positions = std::max<Index>(view.positions(), 1);
    // Neighbouring threads take neighbouring values, in runs of at least 128 bytes.
    const Index run = view.inner > 1 ? 1 : (width > 1 ? 16 : 32);
    const Index widest = std::max(run, kGpuThreads / positions);
    tiles = divide_up(columns, widest);
    across = static_cast<int>(divide_up(columns, std::max<Index>(tiles, 1)));
    down = static_cast<int>(std::min<Index>(kGpuThreads / std::max(across, 1), positions));
    constexpr Index kShortestWalk = 4;
    parts = std::max<Index>(std::min(divide_up(positions, down * kShortestWalk),
                                     most_blocks / std::max<Index>(tiles, 1)),
                            1);
  }

  Index blocks() const { return tiles * parts; }

  ChannelView view;
  Index columns;
  Index tiles;
  Index parts;
  int across;  // A block's threads, along the columns...
  int down;    // ...and along the positions.
};

// Enough to fill any GPU. Sums have fewer, since one block adds up what the others have found.
constexpr Index kBlocksForValues = 2048;
constexpr Index kBlocksForSums = Device::kArrivalCounters;

#ifdef __CUDACC__

// Where a thread is, in one of a Tiling's blocks.
struct Seat {
  __device__ Seat(const Tiling& t, Index block)
      : tile(block % t.tiles),
        part(block / t.tiles),
        x(t.view.inner > 1 ? threadIdx.x / t.down : threadIdx.x % t.across),
        y(t.view.inner > 1 ? threadIdx.x % t.down : threadIdx.x / t.across),
        column(tile * t.across + x),
        works(x < t.across && y < t.down && column < t.columns) {}

  Index tile;
  Index part;
  int x;
  int y;
  Index column;
  bool works;
};

template <int Width, typename Function>
__device__ void walk_column(const Tiling& t, const Seat& seat, const Function& function,
                            Pair* sums) {
  const Index first = seat.part * t.down + seat.y;
  const Index step = t.parts * t.down;
  if constexpr (Width > 1) {
    using Column = typename Function::template Column<Width>;
    function.arguments.apply(Column{t.view, seat.column * Width, first, step, sums});
  } else {
#pragma unroll 2
    for (Index position = first; position < t.view.positions(); position += step) {
      const ValueIndex at{t.view.index(position, seat.column), position};
      if constexpr (!std::is_void_v<decltype(function(at, seat.column))>) {
        const Pair term = function(at, seat.column);
        *sums = {sums->first + term.first, sums->second + term.second};
      } else {
        function(at, seat.column);
      }
    }
  }
}

template <typename Function>
struct TiledValues {
  Tiling tiling;
  Function function;
};

template <int Width, typename Function>
__global__ void __launch_bounds__(kGpuThreads)
    run_values(Index blocks, const __grid_constant__ TiledValues<Function> work) {
#pragma unroll 1
  for (Index block = blockIdx.x; block < blocks; block += gridDim.x) {
    const Seat seat(work.tiling, block);
    std::array<Pair, Width> unused;
    if (seat.works) walk_column<Width>(work.tiling, seat, work.function, unused.data());
  }
}

// Calls `use(channel, first, second)`, in some thread, with the block's sums for each channel.
template <int Width, typename Use>
__device__ void add_over_block(const Tiling& t, const Seat& seat, const Pair* own, const Use& use) {
  __shared__ float2 all[kGpuThreads * Width];
  const int width = t.across * Width;
  __syncthreads();
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    if (seat.works) all[seat.y * width + seat.x * Width + k] = {own[k].first, own[k].second};
  }
  __syncthreads();
#pragma unroll 1
  for (int at = threadIdx.x; at < width; at += kGpuThreads) {
    const Index channel = seat.tile * width + at;
    if (channel >= t.view.channels) break;
    double first = 0;
    double second = 0;
#pragma unroll 2
    for (int y = 0; y < t.down; ++y) {
      first += all[y * width + at].x;
      second += all[y * width + at].y;
    }
    use(channel, first, second);
  }
}

// True in the last of `blocks` to get here, which then sees all that the others have written.
__device__ inline bool arrives_last(unsigned* counter, Index blocks) {
  __shared__ bool is_last;
  __syncthreads();
  if (threadIdx.x == 0) {
    const auto last = static_cast<unsigned>(blocks - 1);
    __threadfence();
    is_last = atomicInc(counter, last) == last;
    __threadfence();
  }
  __syncthreads();
  return is_last;
}

template <typename Term, typename Finish>
struct TiledSums {
  Tiling tiling;
  Term term;
  Finish finish;
  Pair* of_parts;
  unsigned* arrivals;
};

// Whichever block comes last adds the parts in their order, so the result is always the same.
template <int Width, typename Term, typename Finish>
__global__ void __launch_bounds__(kGpuThreads)
    run_sums(Index blocks, const __grid_constant__ TiledSums<Term, Finish> work) {
  const Tiling& t = work.tiling;
#pragma unroll 1
  for (Index block = blockIdx.x; block < blocks; block += gridDim.x) {
    const Seat seat(t, block);
    std::array<Pair, Width> sums;
    if (seat.works) walk_column<Width>(t, seat, work.term, sums.data());
    if (t.parts > 1) {
      add_over_block<Width>(t, seat, sums.data(), [&](Index c, double first, double second) {
        work.of_parts[seat.part * t.view.channels + c] = {static_cast<float>(first),
                                                          static_cast<float>(second)};
      });
      if (!arrives_last(work.arrivals + seat.tile, t.parts)) continue;
      sums = {};
#pragma unroll 2
      for (Index part = seat.y; seat.works && part < t.parts; part += t.down) {
#pragma unroll
        for (int k = 0; k < Width; ++k) {
          const Pair one = work.of_parts[part * t.view.channels + seat.column * Width + k];
          sums[k] = {sums[k].first + one.first, sums[k].second + one.second};
        }
      }
    }
    add_over_block<Width>(t, seat, sums.data(), work.finish);
  }
}

// Calls `launch` with the most channels that a thread can take at once, as a constant.
template <typename Function, typename Launcher>
void with_width([[maybe_unused]] const ChannelView& view, [[maybe_unused]] const Function& function,
                const Launcher& launch) {
  if constexpr (requires { requires Function::kInPackets; }) {
    if (!function.takes_packets || view.inner != 1 || view.channels % Function::kWidth != 0)
      throw Error("its operands cannot be moved 16 bytes at a time", "leave out `in_packets`");
    launch(std::integral_constant<int, Function::kWidth>());
  } else {
    if constexpr (requires { function.takes_packets; }) {
      if (function.takes_packets && view.inner == 1 && view.channels % Function::kWidth == 0)
        return launch(std::integral_constant<int, Function::kWidth>());
    }
    launch(std::integral_constant<int, 1>());
  }
}

template <typename Function>
void values_on_gpu(Device& device, const ChannelView& view, const Function& function) {
  if (view.positions() == 0) return;
  with_width(view, function, [&]<int Width>(std::integral_constant<int, Width>) {
    const Tiling tiling(view, Width, kBlocksForValues);
    launch_on_gpu<run_values<Width, Function>, kGpuThreads, 1>(
        device, tiling.blocks(), TiledValues<Function>{tiling, function});
  });
}

template <typename Term, typename Finish>
void sums_on_gpu(Device& device, const ChannelView& view, const Term& term, const Finish& finish,
                 float* scratch) {
  with_width(view, term, [&]<int Width>(std::integral_constant<int, Width>) {
    const Tiling tiling(view, Width, kBlocksForSums);
    launch_on_gpu<run_sums<Width, Term, Finish>, kGpuThreads, 1>(
        device, tiling.blocks(),
        TiledSums<Term, Finish>{tiling, term, finish, reinterpret_cast<Pair*>(scratch),
                                device.arrival_counters()});
  });
}

#endif

}  // namespace lungo::detail

// Threads that work on one item together, for matching, ranking and the like.
//
//   LUNGO_KERNEL void row_sum(const Block& block, Index row, Index length, const float* x,
//                             float* y) {
//     float sum = 0;
//     for (const Index i : block.share(length)) sum += x[row * length + i];
//     sum = block.reduce(sum, std::plus<float>());
//     if (block.leads()) y[row] = sum;
//   }
//   parallel_for<row_sum>(device, Blocks{rows}, length, x, y);
//
// On a GPU a block has hundreds of threads, and on the CPU one. All of them must call `sync` and
// the methods after it alike, and each of those lets a thread see what the others wrote before.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <functional>

#include "lungo/parallel.hpp"

#ifdef __CUDACC__
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#endif

namespace lungo {

/// The function takes (block, index, ...).
struct Blocks {
  Index count = 0;
};

/// What items are ranked by: the highest is best, and no two are equal. 0 takes no part.
using RankKey = std::uint64_t;

/// The score is not NaN. The lower index, which is below 2^32, wins a tie.
constexpr RankKey rank_key(float score, Index index) {
  const auto bits = std::bit_cast<std::uint32_t>(score + 0.0F);  // Which turns -0 into 0.
  const std::uint32_t ordered = bits >> 31 != 0 ? ~bits : bits | 1U << 31;
  return RankKey{ordered} << 32 | ~static_cast<std::uint32_t>(index);
}

constexpr Index index_in(RankKey key) {
  return ~static_cast<std::uint32_t>(key);
}

class Block {
 public:
  static constexpr int kGpuThreads = 512;

  /// The numbers below some count that fall to one thread. They are the same in every loop.
  struct Share {
    constexpr Share begin() const { return *this; }
    constexpr Share end() const { return *this; }
    constexpr bool operator!=(const Share& /*end*/) const { return next < count; }
    constexpr Index operator*() const { return next; }
    constexpr void operator++() { next += step; }

    Index next;
    Index step;
    Index count;
  };

  // They are methods so that only a function that is given a Block can call them.
  // NOLINTBEGIN(readability-convert-member-functions-to-static)
#ifdef __CUDA_ARCH__
  LUNGO_KERNEL Index size() const {
    return kGpuThreads;
  }
  LUNGO_KERNEL Index rank() const {
    return threadIdx.x;
  }
#else
  LUNGO_KERNEL Index size() const {
    return 1;
  }
  LUNGO_KERNEL Index rank() const {
    return 0;
  }
#endif
  LUNGO_KERNEL bool leads() const {
    return rank() == 0;
  }
  LUNGO_KERNEL Share share(Index count) const {
    return {rank(), size(), count};
  }

  LUNGO_KERNEL void sync() const {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }

  /// Gives every thread all of their values combined. `combine` is commutative and associative.
  template <typename T, typename Combine>
  LUNGO_KERNEL T reduce(T own, [[maybe_unused]] const Combine& combine) const {
#ifdef __CUDA_ARCH__
    using Reduce = cub::BlockReduce<T, kGpuThreads, cub::BLOCK_REDUCE_WARP_REDUCTIONS>;
    __shared__ typename Reduce::TempStorage room;
    __shared__ cub::Uninitialized<T> result;
    own = Reduce(room).Reduce(own, combine);
    if (leads()) result.Alias() = own;
    __syncthreads();
    own = result.Alias();
#endif
    return own;
  }

  struct Scan {
    int before = 0;  ///< The sum over the threads of lower rank.
    int total = 0;
  };
  LUNGO_KERNEL Scan scan(int own) const {
    Scan sums{0, own};
#ifdef __CUDA_ARCH__
    using Sums = cub::BlockScan<int, kGpuThreads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Sums::TempStorage room;
    Sums(room).ExclusiveSum(own, sums.before, sums.total);
    __syncthreads();
#endif
    return sums;
  }

  /// Calls `put(i, place)` for each i below `count` that it `keeps`, with places from 0 in their
  /// order. Returns how many there are.
  template <typename Keeps, typename Put>
  LUNGO_KERNEL Index compact(Index count, const Keeps& keeps, const Put& put) const {
    constexpr int kEach = 8;
    Index kept = 0;
    sync();
    for (Index start = 0; start < count; start += kEach * size()) {
      const Index first = start + kEach * rank();
      unsigned marks = 0;
      int own = 0;
      for (int k = 0; k < kEach && first + k < count; ++k) {
        if (!keeps(first + k)) continue;
        marks |= 1U << k;
        ++own;
      }
      const Scan places = scan(own);
      for (Index i = first, place = kept + places.before; marks != 0; ++i, marks >>= 1) {
        if ((marks & 1) != 0) put(i, place++);
      }
      kept += places.total;
    }
    sync();
    return kept;
  }

  /// The least key that is among the `k` best of `key_of(i)`, for i below `count`: just those are
  /// at least as high as the result. It finds one byte of that in each pass over the keys.
  template <typename KeyOf>
  LUNGO_KERNEL RankKey top_k(Index count, Index k, const KeyOf& key_of) const {
    constexpr int kDigits = 256;
#ifdef __CUDA_ARCH__
    __shared__ std::array<int, kDigits> counts;
#else
    std::array<int, kDigits> counts;
#endif
    RankKey least = k > 0 ? 0 : ~RankKey{0};
    for (int shift = 56; k > 0 && shift >= 0; shift -= 8) {
      sync();
      for (const Index digit : share(kDigits)) counts[digit] = 0;
      sync();
      for (const Index i : share(count)) {
        const RankKey key = key_of(i);
        if (key != 0 && (key ^ least) >> shift < kDigits) add_one(&counts[key >> shift & 255]);
      }
      sync();
      int digit = kDigits - 1;
      for (; digit > 0 && counts[digit] < k; --digit) k -= counts[digit];
      least |= static_cast<RankKey>(digit) << shift;
      if (counts[digit] <= k) break;
    }
    sync();
    return std::max<RankKey>(least, 1);
  }

  /// Writes the keys to `sorted`, the best first. `keys` are left in some other order.
  LUNGO_KERNEL void sort(RankKey* keys, Index count, RankKey* sorted) const {
#ifdef __CUDA_ARCH__
    constexpr int kEach = 4;
    constexpr int kTile = kEach * kGpuThreads;
    using Sort = cub::BlockMergeSort<RankKey, kGpuThreads, kEach>;
    __shared__ Sort::TempStorage room;
    for (Index tile = 0; tile < count; tile += kTile) {
      __syncthreads();
      const Index first = tile + kEach * rank();
      RankKey own[kEach];
      for (int k = 0; k < kEach; ++k) own[k] = first + k < count ? keys[first + k] : 0;
      Sort(room).Sort(own, std::greater<RankKey>());
      for (int k = 0; k < kEach; ++k) {
        if (first + k < count) keys[first + k] = own[k];
      }
    }
    __syncthreads();
    // A key's place is the number of better ones in all the tiles.
    for (const Index i : share(count)) {
      const RankKey key = keys[i];
      Index place = 0;
      for (Index tile = 0; tile < count; tile += kTile) {
        int better = 0;
        for (int step = kTile; step > 0; step /= 2) {
          const Index last = tile + better + step - 1;
          if (better + step <= kTile && last < count && keys[last] > key) better += step;
        }
        place += better;
      }
      sorted[place] = key;
    }
    __syncthreads();
#else
    std::sort(keys, keys + count, std::greater<>());
    std::copy_n(keys, count, sorted);
#endif
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

  /// All of `top_k`, `compact` and `sort`. Both arrays have room for the keys that it finds, and it
  /// returns their number.
  template <typename KeyOf>
  LUNGO_KERNEL Index rank_best(Index count, Index k, const KeyOf& key_of, RankKey* scratch,
                               RankKey* best) const {
    const RankKey least = top_k(count, k, key_of);
    const Index found = compact(
        count, [&](Index i) { return key_of(i) >= least; },
        [&](Index i, Index place) { scratch[place] = key_of(i); });
    sort(scratch, found, best);
    return found;
  }

 private:
  LUNGO_KERNEL static void add_one(int* counter) {
#ifdef __CUDA_ARCH__
    atomicAdd(counter, 1);
#else
    ++*counter;
#endif
  }
};

namespace detail {

template <auto Function, typename... Arguments>
LUNGO_KERNEL void in_block(Index i, const Arguments&... arguments) {
  Function(Block(), i, arguments...);
}

#ifdef __CUDACC__
template <typename Functor>
__global__ void __launch_bounds__(Block::kGpuThreads)
    run_blocks(Index count, const __grid_constant__ Functor functor) {
#pragma unroll 1
  for (Index i = blockIdx.x; i < count; i += gridDim.x) functor.run(i);
}
#endif

}  // namespace detail

template <auto Function, typename... Arguments>
void parallel_for(Device& device, Blocks blocks, Arguments... arguments) {
  using Functor = detail::Items<detail::in_block<Function, Arguments...>, Arguments...>;
  const Functor functor{detail::Pack<Arguments...>(arguments...)};
#ifdef __CUDACC__
  if (device.is_gpu()) {
    return detail::launch_on_gpu<detail::run_blocks<Functor>, Block::kGpuThreads, 1>(
        device, blocks.count, functor);
  }
#endif
  detail::launch_on_cpu(device, blocks.count, true, functor);
}

}  // namespace lungo

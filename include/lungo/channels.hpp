// Kernels that treat each channel of a tensor alike, in either layout, and sums over channels.
#pragma once

#include "lungo/channel_tiles.hpp"

namespace lungo {
namespace detail {

template <typename Function>
LUNGO_KERNEL void along_channels(Index position, Index c, Index channels,
                                 const Function& function) {
  function(ValueIndex{position * channels + c, position}, c);
}

template <typename Function>
LUNGO_KERNEL void along_plane(Index plane, Index at, const ChannelView& view,
                              const Function& function) {
  function(ValueIndex{plane * view.inner + at}, plane % view.channels);
}

// A CPU thread takes a long run of neighbouring channels, so that its inner loops are vectorised.
constexpr int kCpuRun = 512;

template <typename Function>
LUNGO_KERNEL void channel_run(Index task, Index channels, const Function& function) {
  const Index runs = divide_up(channels, kCpuRun);
  const Index first = task % runs * kCpuRun;
  function.template run<kCpuRun>(task / runs, first, std::min(channels - first, Index{kCpuRun}));
}

// Neighbouring items take neighbouring values: one each, or with channels last `Width`.
template <int Width, typename Function>
LUNGO_KERNEL void short_run(Index i, const ChannelView& view, const Function& function) {
  if (Width > 1 || view.inner == 1) {
    function.template run<Width>(i * Width / view.channels, i * Width % view.channels, Width);
  } else {
    const Index plane = i / view.inner;
    function.template run<Width>(plane / view.channels * view.inner + i % view.inner,
                                 plane % view.channels, Width);
  }
}

template <typename Function>
void channel_runs_on_cpu(Device& device, const ChannelView& view, Layout layout,
                         const Function& function) {
  if (layout == Layout::kPlanar)
    return cpu_for<short_run<1, Function>>(device, Tasks{view.positions() * view.channels}, view,
                                           function);
  cpu_for<channel_run<Function>>(device, Tasks{view.outer * divide_up(view.channels, kCpuRun)},
                                 view.channels, function);
}

}  // namespace detail

/// Calls `function(index, channel)` for every value. The index is a ValueIndex.
template <typename Function>
void for_each_value(Device& device, const ChannelView& view, const Function& function) {
#ifdef __CUDACC__
  if (device.is_gpu()) return detail::values_on_gpu(device, view, function);
#endif
  if (view.inner == 1) {
    detail::cpu_for<detail::along_channels<Function>>(device, Grid{view.outer, view.channels},
                                                      view.channels, function);
  } else {
    detail::cpu_for<detail::along_plane<Function>>(
        device, Grid{view.outer * view.channels, view.inner}, view, function);
  }
}

/// Calls the function for every value, with its arguments as lungo/operands.hpp describes.
template <auto Function, typename... Arguments>
void parallel_for(Device& device, ChannelView view, Arguments... arguments) {
  using Each = detail::Elementwise<Function, Arguments...>;
  const Each each(arguments...);
  if (each.lies_flat) {
    const Index count = view.positions() * view.channels;
    const Index row = !device.is_gpu() ? count : (count % Each::kWidth == 0 ? Each::kWidth : 1);
    view = {count / std::max<Index>(row, 1), row, 1};
  }
  if constexpr (Each::kNeedsView) {
    for_each_value(device, view, each);
  } else {
#ifdef __CUDACC__
    if (device.is_gpu()) return detail::values_on_gpu(device, view, each);
#endif
    // Only channels that come last have gaps.
    detail::cpu_for<detail::along_channels<Each>>(device, Grid{view.outer, view.channels},
                                                  view.channels, each);
  }
}

/// Covers the view with calls of `function.run<Most>(position, first_channel, count)`, where
/// `count` is at most `Most`. It exceeds 1 only with channels last and, on a GPU, only for a
/// function that has a `kWidth` and whose `takes_packets` is set.
template <typename Function>
void for_each_channel_run(Device& device, const ChannelView& view, Layout layout,
                          const Function& function) {
#ifdef __CUDACC__
  if (device.is_gpu()) {
    return detail::with_width(view, function, [&]<int Width>(std::integral_constant<int, Width>) {
      detail::gpu_for<detail::short_run<Width, Function>>(
          device, view.positions() * view.channels / Width, view, function);
    });
  }
#endif
  detail::channel_runs_on_cpu(device, view, layout, function);
}

/// Such a run of a tensor, to be indexed from 0. A GPU moves it 16 bytes at a time.
template <int Most, typename T>
LUNGO_KERNEL auto read_run(const T* first) {
#ifdef __CUDA_ARCH__
  std::array<std::conditional_t<std::is_same_v<T, Bf16>, float, T>, Most> values;
  detail::load_run<Most>(first, values.data());
  return values;
#else
  return first;
#endif
}

template <typename Value, std::size_t Most, typename T>
LUNGO_KERNEL void write_run(const std::array<Value, Most>& values, [[maybe_unused]] Index count,
                            T* first) {
#ifdef __CUDA_ARCH__
  detail::store_run<Most>(values.data(), first);
#else
  for (Index c = 0; c < count; ++c) first[c] = values[c];
#endif
}

namespace detail {

// Enough parts to keep the CPU busy, each short enough for float sums to stay accurate. The number
// does not depend on its threads, so neither does the result.
inline Index parts_on_cpu(const ChannelView& view) {
  constexpr Index kLongestPart = 4096;
  constexpr Index kShortestPart = 64;
  return std::max({Index{1}, divide_up(view.positions(), kLongestPart),
                   std::min<Index>(64, view.positions() / kShortestPart)});
}

template <typename Term>
struct SumParts {
  template <int Most>
  LUNGO_KERNEL void run(Index part, Index first, Index count) const {
    std::array<float, Most> firsts;
    std::array<float, Most> seconds;
    for (Index c = 0; c < count; ++c) firsts[c] = seconds[c] = 0;

    const Index length = divide_up(view.positions(), parts);
    const Index end = std::min((part + 1) * length, view.positions());
    for (Index position = part * length; position < end; ++position) {
      const Index at = view.index(position, first);
      LUNGO_INDEPENDENT
      for (Index c = 0; c < count; ++c) {
        const Pair pair = term(ValueIndex{at + c, position}, first + c);
        firsts[c] += pair.first;
        seconds[c] += pair.second;
      }
    }
    for (Index c = 0; c < count; ++c)
      sums[part * view.channels + first + c] = {firsts[c], seconds[c]};
  }

  ChannelView view;
  Index parts;
  Term term;
  Pair* sums;
};

template <typename Finish>
LUNGO_KERNEL void total_parts(Index /*row*/, Index c, Index channels, Index parts, const Pair* sums,
                              const Finish& finish) {
  double first = 0;
  double second = 0;
  for (Index part = 0; part < parts; ++part) {
    first += sums[part * channels + c].first;
    second += sums[part * channels + c].second;
  }
  finish(c, first, second);
}

}  // namespace detail

/// It never shrinks as the positions grow.
inline Index sum_scratch_floats(const Device& device, const ChannelView& view) {
  if (!device.is_gpu()) return 2 * view.channels * detail::parts_on_cpu(view);
  // No tile has more than 128 channels once it has several parts, nor a part under 32 positions.
  const Index most_parts =
      detail::kBlocksForSums / divide_up(std::max<Index>(view.channels, 1), 128);
  return 2 * view.channels *
         std::max<Index>(std::min(most_parts, divide_up(view.positions(), 32)), 1);
}

/// Adds up the Pairs from `term(index, channel)`, which is called once for each value, and then
/// calls `finish(channel, first_sum, second_sum)` for each channel. Repeatable on every device.
/// One channel may be finished while others are still summed, so `finish` keeps to its own.
template <typename Term, typename Finish>
void sum_channels(Device& device, const ChannelView& view, const Term& term, const Finish& finish,
                  const Tensor& scratch) {
#ifdef __CUDACC__
  if (device.is_gpu()) return detail::sums_on_gpu(device, view, term, finish, scratch.data);
#endif
  const Index parts = detail::parts_on_cpu(view);
  auto* sums = reinterpret_cast<Pair*>(scratch.data);
  const Layout layout = view.inner == 1 ? Layout::kChannelsLast : Layout::kPlanar;
  detail::channel_runs_on_cpu(device, ChannelView::of({1, view.channels, parts}, layout), layout,
                              detail::SumParts<Term>{view, parts, term, sums});
  detail::cpu_for<detail::total_parts<Finish>>(device, Grid{1, view.channels}, view.channels, parts,
                                               static_cast<const Pair*>(sums), finish);
}

/// The same for a function that takes its arguments as lungo/operands.hpp describes.
template <auto Term, typename Finish, typename... Arguments>
void sum_channels(Device& device, const ChannelView& view, const Finish& finish,
                  const Tensor& scratch, Arguments... arguments) {
  sum_channels(device, view, detail::Elementwise<Term, Arguments...>(arguments...), finish,
               scratch);
}

/// A `finish` that adds each sum to an array, unless that is null.
struct AddSumsTo {
  LUNGO_KERNEL void operator()(Index c, double first, double second) const {
    if (firsts != nullptr) firsts[c] += static_cast<float>(factor * first);
    if (seconds != nullptr) seconds[c] += static_cast<float>(factor * second);
  }

  float* firsts = nullptr;
  float* seconds = nullptr;
  float factor = 1;
};

}  // namespace lungo

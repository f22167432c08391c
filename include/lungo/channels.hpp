// Kernels that treat each channel of a tensor alike, in either layout, and sums over channels.
#pragma once

#include "lungo/parallel.hpp"

namespace lungo {

/// A tensor seen as outer x channels x inner, in the order of its memory.
struct ChannelView {
  Index outer = 1;
  Index channels = 1;
  Index inner = 1;

  /// With axis 1 as the channels. A tensor with fewer axes has one channel.
  static constexpr ChannelView of(const Shape& shape, Layout layout) {
    if (shape.rank() < 2) return whole(shape.count());
    if (layout == Layout::kChannelsLast) return {shape[0] * shape.count(2), shape[1], 1};
    return {shape[0], shape[1], shape.count(2)};
  }
  /// With the axes from `first` up to `last` of a planar tensor as the channels.
  static constexpr ChannelView across(const Shape& shape, int first, int last) {
    return {shape.count(0, first), shape.count(first, last), shape.count(last)};
  }
  static constexpr ChannelView whole(Index count) { return {count, 1, 1}; }

  /// How many values each channel has.
  constexpr Index positions() const { return outer * inner; }
  constexpr Index index(Index position, Index channel) const {
    if (inner == 1) return position * channels + channel;
    return (position / inner * channels + channel) * inner + position % inner;
  }
};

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

// A CPU thread takes a run of neighbouring channels, so that its inner loops are vectorised. A GPU
// thread takes one, so that neighbouring threads read neighbouring values.
constexpr int kCpuRun = 512;

template <typename Function>
LUNGO_KERNEL void channel_run(Index task, Index channels, const Function& function) {
  const Index runs = divide_up(channels, kCpuRun);
  const Index first = task % runs * kCpuRun;
  function.template run<kCpuRun>(task / runs, first, std::min(channels - first, Index{kCpuRun}));
}

template <typename Function>
LUNGO_KERNEL void channel_fastest(Index i, Index channels, const Function& function) {
  function.template run<1>(i / channels, i % channels, 1);
}

template <typename Function>
LUNGO_KERNEL void position_fastest(Index i, const ChannelView& view, const Function& function) {
  const Index plane = i / view.inner;
  function.template run<1>(plane / view.channels * view.inner + i % view.inner,
                           plane % view.channels, 1);
}

}  // namespace detail

/// Calls `function(index, channel)` for every value. The index is a ValueIndex.
template <typename Function>
void for_each_value(Device& device, const ChannelView& view, const Function& function) {
  if (view.inner == 1) {
    parallel_for<detail::along_channels<Function>>(device, Grid{view.outer, view.channels},
                                                   view.channels, function);
  } else {
    parallel_for<detail::along_plane<Function>>(
        device, Grid{view.outer * view.channels, view.inner}, view, function);
  }
}

/// Covers the view with calls of `function.run<Most>(position, first_channel, count)`, where
/// `count` is at most `Most`. It exceeds 1 only with channels last.
template <typename Function>
void for_each_channel_run(Device& device, const ChannelView& view, Layout layout,
                          const Function& function) {
  const Tasks values{view.positions() * view.channels};
  if (layout == Layout::kPlanar) {
    parallel_for<detail::position_fastest<Function>>(device, values, view, function);
  } else if (device.is_gpu()) {
    parallel_for<detail::channel_fastest<Function>>(device, values, view.channels, function);
  } else if (values.count > 0) {
    // Not through parallel_for, which would compile it for the GPU as well.
    const detail::Items<detail::channel_run<Function>, Index, Function> runs{
        detail::Pack<Index, Function>(view.channels, function)};
    const Index count = view.outer * divide_up(view.channels, detail::kCpuRun);
    device.launch(detail::cpu_launch(count, true, runs));
  }
}

/// Two quantities that are summed in one pass over memory.
struct Pair {
  float first = 0;
  float second = 0;
};

namespace detail {

// Enough parts to keep the device busy, each short enough for float sums to stay accurate. The
// number does not depend on the CPU's threads, so neither does the result.
inline Index reduction_parts(const Device& device, const ChannelView& view) {
  constexpr Index kLongestPart = 4096;
  constexpr Index kGpuThreads = Index{1} << 18;
  const Index shortest = device.is_gpu() ? 8 : 64;
  const Index wanted =
      device.is_gpu() ? divide_up(kGpuThreads, std::max<Index>(view.channels, 1)) : 64;
  return std::max({Index{1}, divide_up(view.positions(), kLongestPart),
                   std::min(wanted, view.positions() / shortest)});
}

template <typename Term>
struct SumParts {
  template <int Most>
  LUNGO_KERNEL void run(Index part, Index first, Index count) const {
    std::array<float, Most> firsts;
    std::array<float, Most> seconds;
    for (Index c = 0; c < count; ++c) firsts[c] = seconds[c] = 0;

    const Index length = divide_up(view.positions(), parts);
    const Index begin = interleave ? part : part * length;
    const Index end = interleave ? view.positions() : std::min(begin + length, view.positions());
    LUNGO_UNROLL_ON_GPU
    for (Index position = begin; position < end; position += interleave ? parts : 1) {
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
  bool interleave;  // Neighbouring GPU threads then read neighbouring values.
  Term term;
  Pair* sums;
};

// A GPU thread is slow by itself, so no stage has one add up more than this many parts.
constexpr Index kMostPartsForGpuThread = 128;

// Adds every `kept`-th part from its own on into its own.
LUNGO_KERNEL void fold_parts(Index part, Index c, Index channels, Index parts, Index kept,
                             Pair* sums) {
  Pair total;
  for (Index other = part; other < parts; other += kept) {
    total.first += sums[other * channels + c].first;
    total.second += sums[other * channels + c].second;
  }
  sums[part * channels + c] = total;
}

template <typename Finish>
LUNGO_KERNEL void total_parts(Index c, Index channels, Index parts, const Pair* sums,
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

inline Index sum_scratch_floats(const Device& device, const ChannelView& view) {
  return 2 * view.channels * detail::reduction_parts(device, view);
}

/// Adds up the Pairs from `term(index, channel)`, which is called once for each value, and then
/// calls `finish(channel, first_sum, second_sum)` for each channel. Repeatable on every device.
template <typename Term, typename Finish>
void sum_channels(Device& device, const ChannelView& view, const Term& term, const Finish& finish,
                  const Tensor& scratch) {
  Index parts = detail::reduction_parts(device, view);
  auto* sums = reinterpret_cast<Pair*>(scratch.data);
  const Layout layout = view.inner == 1 ? Layout::kChannelsLast : Layout::kPlanar;
  for_each_channel_run(device, ChannelView::of({1, view.channels, parts}, layout), layout,
                       detail::SumParts<Term>{view, parts, device.is_gpu(), term, sums});
  while (device.is_gpu() && parts > detail::kMostPartsForGpuThread) {
    const Index kept = std::max<Index>(divide_up(parts, detail::kMostPartsForGpuThread), 32);
    parallel_for<detail::fold_parts>(device, Grid{kept, view.channels}, view.channels, parts, kept,
                                     sums);
    parts = kept;
  }
  parallel_for<detail::total_parts<Finish>>(device, view.channels, view.channels, parts,
                                            static_cast<const Pair*>(sums), finish);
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

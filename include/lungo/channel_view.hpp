#pragma once

#include "lungo/tensor.hpp"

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

/// Two quantities that are summed in one pass over memory.
struct Pair {
  float first = 0;
  float second = 0;
};

}  // namespace lungo

// What a convolution measures for the BatchNorm after it, while its results are still in the cache.
#pragma once

#include "lungo/shape.hpp"

namespace lungo {

/// For each thread and channel, the sum of its values and that of their squares. Doubles leave
/// room for what cancels in a variance.
struct ChannelSums {
  static constexpr Index floats_for(Index threads, Index channels) {
    return 4 * threads * channels;
  }
  static ChannelSums in(float* memory, Index threads, Index channels) {
    return {reinterpret_cast<double*>(memory), threads, channels};
  }

  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr double* values(Index thread) const { return data + 2 * thread * channels; }
  constexpr double* squares(Index thread) const { return values(thread) + channels; }

  double* data = nullptr;
  Index threads = 0;
  Index channels = 0;
};

}  // namespace lungo

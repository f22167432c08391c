// How work is cut up and shared among threads. It depends on the sizes alone, never on timing.
#pragma once

#include <algorithm>
#include <functional>

#include "device/cpu/convolvers/convolution_pass.hpp"
#include "device/cpu/vector/kernels.hpp"

namespace lungo::cpu {

/// What a convolver computes with.
struct Crew {
  /// Fewer than all where the work would not repay waking them.
  Index threads_for(double multiplications) const {
    constexpr double kWorthAThread = 1 << 17;
    return static_cast<Index>(
        std::clamp(multiplications / kWorthAThread, 1.0, static_cast<double>(threads)));
  }

  const Kernels& kernels;
  Index threads = 1;
  const PairKernels* pairs = nullptr;  ///< If given, direct passes and their gradients use bf16.
};

constexpr Index round_up(Index count, Index unit) {
  return divide_up(count, unit) * unit;
}

/// An odd number of cache lines, so that values this far apart do not crowd into one set.
constexpr Index staggered(Index floats) {
  return (divide_up(floats, kLineFloats) | 1) * kLineFloats;
}

/// Part `part` of `parts` nearly equal ones.
constexpr Range share_of(Index count, Index part, Index parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

constexpr std::span<const float> share_of(std::span<const float> all, Index part, Index parts) {
  const Range share = share_of(std::ssize(all), part, parts);
  return all.subspan(share.begin, share.size());
}

/// `total` items in nearly equal blocks, which start at multiples of `unit`.
struct Blocks {
  /// As few as can be, with about `wanted` items each, and no more than `longest`.
  Blocks(Index items, Index wanted, Index multiple_of)
      : total(items),
        unit(multiple_of),
        longest(std::min(std::max(wanted / unit, Index{1}) * unit, round_up(items, unit))),
        count(divide_up(items, longest)) {}

  /// With more of them, if that lets `parts` have equally many.
  Blocks shared_by(Index parts) const {
    Blocks more = *this;
    more.count = std::min(round_up(count, parts), divide_up(total, unit));
    return more;
  }

  Range operator[](Index block) const {
    const Range units = share_of(divide_up(total, unit), block, count);
    return {units.begin * unit, std::min(units.end * unit, total)};
  }

  Index total;
  Index unit;
  Index longest;
  Index count;
};

/// Calls `work(part)` for each, in a thread of its own.
void in_parts(Index parts, const std::function<void(Index)>& work);

/// Calls `work(item, part)` for each item, with neighbouring items in the same part.
template <typename Work>
void share_items(Index items, Index parts, const Work& work) {
  in_parts(parts, [&](Index part) {
    const Range share = share_of(items, part, parts);
    for (Index item = share.begin; item < share.end; ++item) work(item, part);
  });
}

}  // namespace lungo::cpu

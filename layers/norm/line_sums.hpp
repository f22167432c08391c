// A tensor seen as lines of values, and sums along each line.
#pragma once

#include <array>
#include <cmath>

#include "lungo/channels.hpp"
#include "lungo/layer.hpp"

namespace lungo::sample_norm {

struct LinePlace {
  Index index;
  Index line;
  Index weight;
};

// Outer x length x inner in memory, so a line is a row if `inner` is 1, and otherwise a column.
// With `PerLine` a line is one channel of a sample, and has one weight. Without, each step has one.
template <bool PerLine>
struct Lines {
  constexpr Index count() const { return outer * inner; }
  constexpr LinePlace in_row(Index row, Index step) const {
    return {row * length + step, row, PerLine ? row % weights : step};
  }
  constexpr LinePlace in_column(Index block, Index step, Index column) const {
    return {(block * length + step) * inner + column, block * inner + column,
            PerLine ? column : step};
  }

  Index outer;
  Index length;
  Index inner;
  Index weights;
  Index group = 1;  // How many lines share their statistics.
};

template <typename View, typename Function>
LUNGO_KERNEL void visit_row(Index row, Index step, const View& lines, const Function& function) {
  function(lines.in_row(row, step));
}

template <typename View, typename Function>
LUNGO_KERNEL void visit_columns(Index row, Index column, const View& lines,
                                const Function& function) {
  function(lines.in_column(row / lines.length, row % lines.length, column));
}

template <typename View, typename Function>
void for_each_place(Device& device, const View& lines, const Function& function) {
  if (lines.inner == 1) {
    parallel_for<visit_row<View, Function>>(device, Grid{lines.outer, lines.length}, lines,
                                            function);
  } else {
    parallel_for<visit_columns<View, Function>>(
        device, Grid{lines.outer * lines.length, lines.inner}, lines, function);
  }
}

struct LineTotal {
  double first = 0;
  double second = 0;
};

// Each line is summed in parts, which are short enough for floats and keep a GPU's threads busy.
struct LineSums {
  template <typename View>
  static Index parts_of(const Device& device, const View& lines) {
    if (device.is_gpu()) return std::max<Index>(std::lround(std::sqrt(lines.length)), 1);
    return std::max<Index>(divide_up(lines.length, 512), 1);
  }

  LUNGO_KERNEL void add(Index line, double factor, LineTotal& total) const {
    for (Index part = line * parts; part < (line + 1) * parts; ++part) {
      total.first += factor * pairs[part].first;
      total.second += factor * pairs[part].second;
    }
  }

  Index parts;
  Pair* pairs;
};

// For the CPU, with a sum for each lane of a vector.
template <typename View, typename Term>
LUNGO_KERNEL void sum_row_part(Index task, const View& lines, const Term& term, LineSums sums) {
  constexpr Index kLanes = 32;
  const Index row = task / sums.parts;
  const Index size = divide_up(divide_up(lines.length, sums.parts), kLanes) * kLanes;
  const Index begin = task % sums.parts * size;
  const Index end = std::min(begin + size, lines.length);
  std::array<float, kLanes> firsts{};
  std::array<float, kLanes> seconds{};
  Index step = begin;
  for (; step + kLanes <= end; step += kLanes) {
    LUNGO_INDEPENDENT
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Pair pair = term(lines.in_row(row, step + lane));
      firsts[lane] += pair.first;
      seconds[lane] += pair.second;
    }
  }
  Pair total;
  for (; step < end; ++step) {
    const Pair pair = term(lines.in_row(row, step));
    total.first += pair.first;
    total.second += pair.second;
  }
  for (Index lane = 0; lane < kLanes; lane += 4) {
    total.first += (firsts[lane] + firsts[lane + 1]) + (firsts[lane + 2] + firsts[lane + 3]);
    total.second += (seconds[lane] + seconds[lane + 1]) + (seconds[lane + 2] + seconds[lane + 3]);
  }
  sums.pairs[task] = total;
}

template <typename View, typename Term>
struct SumColumnParts {
  template <int Most>
  LUNGO_KERNEL void run(Index task, Index first, Index count) const {
    constexpr bool kInterleave = Most == 1;  // Neighbouring GPU threads read neighbouring values.
    std::array<float, Most> firsts;
    std::array<float, Most> seconds;
    for (Index i = 0; i < count; ++i) firsts[i] = seconds[i] = 0;

    const Index block = task / sums.parts;
    const Index part = task % sums.parts;
    const Index size = divide_up(lines.length, sums.parts);
    const Index begin = kInterleave ? part : part * size;
    const Index end = kInterleave ? lines.length : std::min(begin + size, lines.length);
    LUNGO_UNROLL_ON_GPU
    for (Index step = begin; step < end; step += kInterleave ? sums.parts : 1) {
      LUNGO_INDEPENDENT
      for (Index i = 0; i < count; ++i) {
        const Pair pair =
            term(kInterleave && lines.inner == 1 ? lines.in_row(block, step)
                                                 : lines.in_column(block, step, first + i));
        firsts[i] += pair.first;
        seconds[i] += pair.second;
      }
    }
    for (Index i = 0; i < count; ++i)
      sums.pairs[(block * lines.inner + first + i) * sums.parts + part] = {firsts[i], seconds[i]};
  }

  View lines;
  Term term;
  LineSums sums;
};

template <typename View, typename Term>
LineSums sum_lines(const Context& c, const View& lines, const Term& term) {
  const LineSums sums{LineSums::parts_of(c.device, lines),
                      reinterpret_cast<Pair*>(c.scratch[0].data)};
  const Index tasks = lines.outer * sums.parts;
  if (lines.inner == 1 && !c.device.is_gpu()) {
    detail::cpu_for<sum_row_part<View, Term>>(c.device, Tasks{tasks}, lines, term, sums);
  } else {
    for_each_channel_run(c.device, {tasks, lines.inner, 1}, Layout::kChannelsLast,
                         SumColumnParts<View, Term>{lines, term, sums});
  }
  return sums;
}

}  // namespace lungo::sample_norm

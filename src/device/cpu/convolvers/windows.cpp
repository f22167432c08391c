#include "device/cpu/convolvers/windows.hpp"

namespace lungo::cpu {
namespace {

bool reads_in_order(const Course& course) {
  return course.taps == 1 && course.source_first == 0 && course.source_step == 1 &&
         course.count == course.source_size;
}

// Any window, however it lies.
void gather_window(const Cursor& at, Range rows, const float* source, float* to) {
  const Sweep& sweep = at.sweep;
  const Course& across = sweep.across;
  const Index channels = sweep.source_channels;
  const Range columns = across.taps_inside(at.column);
  if (rows.size() * columns.size() < sweep.taps()) std::fill_n(to, window_values(sweep), 0.0F);
  const Index run = across.tap_step == 1 ? columns.size() : 1;
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; column += run) {
      std::copy_n(source + sweep.source_at(at.image, sweep.down.source_of(at.row, row),
                                           across.source_of(at.column, column)),
                  run * channels, to + (row * across.taps + column) * channels);
    }
  }
}

// How many windows, from this one on along its row, have no padding and whole lines, and end a
// vector before the source does.
Index plain_windows(const Cursor& at, Range rows) {
  const Sweep& sweep = at.sweep;
  const Course& across = sweep.across;
  const Index first = across.source_of(at.column, 0);
  if (rows.size() < sweep.down.taps || across.tap_step != 1 || first < 0) return 0;
  const Index last_line = sweep.source_at(at.image, sweep.down.source_of(at.row, rows.end - 1), 0);
  const Index floats_left = sweep.source_at(sweep.batch, 0, 0) - last_line - kMostLanes;
  const Index room =
      std::min(across.source_size, floats_left / sweep.source_channels) - first - across.taps;
  return room < 0 ? 0 : std::min(room / across.source_step + 1, across.count - at.column);
}

}  // namespace

bool windows_are_pixels(const Sweep& sweep) {
  return reads_in_order(sweep.down) && reads_in_order(sweep.across);
}

void gather_windows(const Kernels& kernels, const Sweep& of_values, ConstValues values,
                    Range pixels, float* to, Index row_step) {
  // To be copied, two channels of bf16 are as good as one of float32.
  Sweep sweep = of_values;
  sweep.source_channels = floats_for(sweep.source_channels, values.precision());
  const float* source = values.memory();
  Cursor at(sweep, pixels.begin);
  for (Index left = pixels.size(); left > 0;) {
    const Range rows = sweep.down.taps_inside(at.row);
    Index count = std::min(plain_windows(at, rows), left);
    if (count == 0) {
      gather_window(at, rows, source, to);
      count = 1;
    } else {
      kernels.copy_windows(
          source + sweep.source_at(at.image, sweep.down.source_of(at.row, 0),
                                   sweep.across.source_of(at.column, 0)),
          {count, sweep.source_at(0, 0, sweep.across.source_step), sweep.down.taps,
           sweep.source_at(0, sweep.down.tap_step, 0), sweep.source_at(0, 0, sweep.across.taps)},
          to, row_step);
    }
    at.advance(count);
    to += count * row_step;
    left -= count;
  }
}

}  // namespace lungo::cpu

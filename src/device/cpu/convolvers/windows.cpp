#include "device/cpu/convolvers/windows.hpp"

#include <cstring>

namespace lungo::cpu {
namespace {

bool reads_in_order(const Course& course) {
  return course.taps == 1 && course.source_first == 0 && course.source_step == 1 &&
         course.count == course.source_size;
}

// Any window, however it lies.
void gather_window(const Cursor& at, Range rows, const float* source, int zero, float* to) {
  const ConvolutionPass& pass = at.pass;
  const Course& across = pass.across;
  const Index channels = pass.source_channels;
  const Range columns = across.taps_inside(at.column);
  if (rows.size() * columns.size() < pass.taps())
    std::memset(to, zero, window_values(pass) * sizeof(float));
  const Index run = across.tap_step == 1 && pass.source_gap == 0 ? columns.size() : 1;
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; column += run) {
      std::copy_n(source + pass.source_at(at.image, pass.down.source_of(at.row, row),
                                          across.source_of(at.column, column)),
                  run * channels, to + (row * across.taps + column) * channels);
    }
  }
}

// How many windows, from this one on along its row, have no padding and whole lines, and end a
// vector before the source does.
Index plain_windows(const Cursor& at, Range rows) {
  const ConvolutionPass& pass = at.pass;
  const Course& across = pass.across;
  const Index first = across.source_of(at.column, 0);
  if (rows.size() < pass.down.taps || across.tap_step != 1 || pass.source_gap > 0 || first < 0)
    return 0;
  const Index last_line = pass.source_at(at.image, pass.down.source_of(at.row, rows.end - 1), 0);
  const Index floats_left = pass.source_at(pass.batch, 0, 0) - last_line - kMostLanes;
  const Index room =
      std::min(across.source_size, floats_left / pass.source_channels) - first - across.taps;
  return room < 0 ? 0 : std::min(room / across.source_step + 1, across.count - at.column);
}

}  // namespace

Places places_of(const ConvolutionPass& pass, Range pixels) {
  Places places;
  Cursor at(pass, pixels.begin);
  for (Index i = 0; i < pixels.size(); ++i, at.advance()) {
    places[i] =
        pass.result_at(at.image, pass.down.result_of(at.row), pass.across.result_of(at.column));
  }
  return places;
}

bool windows_are_pixels(const ConvolutionPass& pass) {
  return reads_in_order(pass.down) && reads_in_order(pass.across);
}

void gather_windows(const Kernels& kernels, const ConvolutionPass& of_values, ConstValues values,
                    Range pixels, float* to, Index row_step, int zero) {
  // To be copied, two channels of bf16 or four of int8 are as good as one of float32.
  ConvolutionPass pass = of_values;
  pass.source_channels = floats_for(pass.source_channels, values.type);
  pass.source_gap = floats_for(pass.source_gap, values.type);
  const float* source = values.words();
  Cursor at(pass, pixels.begin);
  for (Index left = pixels.size(); left > 0;) {
    const Range rows = pass.down.taps_inside(at.row);
    Index count = std::min(plain_windows(at, rows), left);
    if (count == 0) {
      gather_window(at, rows, source, zero, to);
      count = 1;
    } else {
      kernels.copy_windows(
          source + pass.source_at(at.image, pass.down.source_of(at.row, 0),
                                  pass.across.source_of(at.column, 0)),
          {count, pass.source_at(0, 0, pass.across.source_step), pass.down.taps,
           pass.source_at(0, pass.down.tap_step, 0), pass.source_at(0, 0, pass.across.taps)},
          to, row_step);
    }
    at.advance(count);
    to += count * row_step;
    left -= count;
  }
}

}  // namespace lungo::cpu

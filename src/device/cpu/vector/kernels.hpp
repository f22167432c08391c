// The inner loops of Lungo's own convolutions. They are written once, over Highway, and compiled
// for each instruction set. None starts a thread.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "device/int8.hpp"

namespace lungo::cpu {

/// Matrices cut into panels of `width` columns, each with its rows back to back. Winograd has one
/// matrix for each point of a tile.
struct Panels {
  float* at(Index row, Index column) const {
    return data + column / width * panel_step + row * width + column % width;
  }

  float* data = nullptr;
  Index width = 0;
  Index panel_step = 0;
  Index point_step = 0;
};

/// c = epilogue(a * b)
struct Product {
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  const float* a = nullptr;
  Index a_row_step = 0;
  Index a_depth_step = 1;
  const float* b = nullptr;  ///< In panels of Kernels::panel columns.
  Index b_panel_step = 0;
  MutableValues c;  ///< In bf16 only from pairs.
  Index c_row_step = 0;
  const Index* c_rows = nullptr;  ///< Where each row starts, in a result that is not in the cache.
  EpilogueOperands epilogue;
  /// What will be read next, which is fetched into the cache meanwhile.
  std::array<std::span<const float>, 2> ahead;
};

/// The pixels of an image, with channels last, that one Winograd tile reads or writes.
struct Tile {
  Index origin = 0;  ///< Of its first pixel, which may lie outside the image.
  Index row_step = 0;
  Index column_step = 0;
  // The rows and columns that lie inside.
  int top = 0;
  int bottom = 0;
  int left = 0;
  int right = 0;
};

/// Evenly spaced pixels of a depthwise convolution, whose windows are cut off alike.
struct Stretch {
  struct Tap {
    Index source;  ///< Where the first pixel's value lies.
    Index weight;  ///< Where the tap's weights lie, one for each channel.
  };

  std::span<const Tap> taps;
  Index pixels = 0;
  Index channels = 0;
  Index source_step = 0;
  Index result_step = 0;
};

/// The windows of neighbouring pixels, each of several lines that lie wholly in the image.
struct Windows {
  Index count = 0;
  Index step = 0;
  Index lines = 0;
  Index line_step = 0;
  Index line_floats = 0;
};

constexpr int kMostLanes = 16;
constexpr int kWidestPanel = 4 * kMostLanes;
/// Of a line of the cache.
constexpr Index kLineFloats = 16;
/// Of a product, at a time.
constexpr int kProductRows = 6;

/// Two bf16 values that follow each other along a product's depth share the room of one float. An
/// odd one out is paired with zero. `to` may start where `from` does.
struct PairKernels {
  bool is_emulated;
  /// Its depth counts pairs.
  void (*multiply)(const Product& product);
  void (*pair_along)(const float* from, Index count, float* to);
  /// As `Kernels::spread`, with one row for every two.
  void (*spread)(ConstValues from, Index rows, Index columns, const Panels& to);
};

/// Four bytes that follow each other along a product's depth share the room of one float.
struct QuadKernels {
  /// Writes whole quads, with pixels `step` bytes apart.
  void (*quantize)(ConstValues from, Index pixels, Index channels, const Quantization& how,
                   std::uint8_t* to, Index step);
  /// Their depth counts quads, in whole runs of Int8Order. The second needs runs that fit 16 bits.
  void (*multiply)(const Product& product);
  void (*multiply_in_runs)(const Product& product);
};

/// Of one form of Winograd's method. The first two fill row 0 of `to`.
struct Transforms {
  void (*window_to_points)(ConstValues x, const Tile& tile, Index channels, const Panels& to);
  void (*tile_to_points)(ConstValues dy, const Tile& tile, Index channels, const Panels& to);
  void (*points_to_tile)(const float* points, Index point_step, Index channels, const Tile& tile,
                         const EpilogueOperands& epilogue, MutableValues y);
  /// Each of these has `count` values for every tap and every point, rounded up to whole vectors.
  void (*taps_to_points)(const float* taps, Index tap_step, Index count, float* points,
                         Index point_step);
  void (*points_to_taps)(const float* points, Index point_step, Index count, float* taps,
                         Index tap_step);
};

struct Kernels {
  const char* instruction_set;
  Index lanes;
  Index panel;

  void (*multiply)(const Product& product);
  /// Copies rows of float32 into panels, whose width is a multiple of `lanes`, and pads with
  /// zeros.
  void (*spread)(ConstValues from, Index rows, Index columns, const Panels& to);
  /// Column j goes, as a row, to `to + places[j]`.
  void (*transpose)(const float* from, Index from_step, Index rows, std::span<const Index> places,
                    float* to);
  /// Each becomes a row. It may read and write up to a vector past the end of a line.
  void (*copy_windows)(const float* from, const Windows& windows, float* to, Index row_step);
  /// to += from
  void (*add)(const float* from, Index count, float* to);

  Transforms same_size;
  // For a stride of 2, in float32 only. Doubling gives the input's gradient, and not the filters'.
  Transforms halving;
  Transforms doubling;

  /// y = epilogue(the sum over the taps of x * w)
  void (*weigh_taps)(const Stretch& stretch, ConstValues x, const float* w,
                     const EpilogueOperands& epilogue, MutableValues y);
  /// dw += the sum over the pixels of x * dy
  void (*correlate_taps)(const Stretch& stretch, ConstValues x, ConstValues dy, float* dw);

  /// Adds the channels of the pixels at these places to `sums`, and their squares to `squares`.
  void (*measure)(ConstValues y, std::span<const Index> places, Index channels, double* sums,
                  double* squares);

  /// Null for AVX-512 on a CPU that does not multiply bf16.
  const PairKernels* (*pairs)();
  /// Null but on x86.
  const QuadKernels* (*quads)();
};

/// Those that this CPU can run, the widest first.
std::vector<const Kernels*> runnable_kernels();

}  // namespace lungo::cpu

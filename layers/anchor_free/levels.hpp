// The maps that an anchor-free head predicts on: one for each level of the pyramid, finest first.
// Their cells are numbered through an image's levels, row by row, and then through the batch.
#pragma once

#include <array>

#include "boxes/box.hpp"
#include "layers/vision/images.hpp"

namespace lungo::anchor_free {

struct Cell {
  Index image = 0;
  int level = 0;
  Index row = 0;
  Index column = 0;
};

/// The values of one cell, in either layout.
struct Channels {
  constexpr float& operator[](Index channel) const { return data[channel * step]; }
  constexpr Channels from(Index channel) const { return {data + channel * step, step}; }

  float* data = nullptr;
  Index step = 1;
};

/// Of `term(i)` for each i below `count`, in an order that lets a CPU use its vectors.
template <typename Term>
LUNGO_KERNEL float sum_of(Index count, const Term& term) {
  constexpr Index kLanes = 8;
  std::array<float, kLanes> lanes{};
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    LUNGO_INDEPENDENT
    for (Index lane = 0; lane < kLanes; ++lane) lanes[lane] += term(i + lane);
  }
  float sum = 0;
  for (; i < count; ++i) sum += term(i);
  for (const float lane : lanes) sum += lane;
  return sum;
}

/// A plain value, for kernels.
struct Levels {
  static constexpr int kMost = 6;

  struct Level {
    float* values = nullptr;
    Index height = 0;
    Index width = 0;
    Index first_cell = 0;  ///< Within an image.
  };

  /// Throws Error unless the shapes are maps of one batch, with equal channels. `what` they hold is
  /// for the message.
  Levels(std::span<const Shape> shapes, const char* what);
  Levels(std::span<const Tensor> tensors, Layout layout);
  /// The same maps with other values, such as their gradients. One may be unavailable.
  Levels over(std::span<const Tensor> tensors) const;
  /// Throws Error unless both have the same cells.
  void require_cells_of(const Levels& other) const;

  constexpr Index batch_cells() const { return images * cells; }
  constexpr Cell cell(Index number) const {
    const Index own = number % cells;
    int level = 0;
    while (level + 1 < count && own >= list[level + 1].first_cell) ++level;
    const Index pixel = own - list[level].first_cell;
    return {number / cells, level, pixel / list[level].width, pixel % list[level].width};
  }
  constexpr Index number(const Cell& at) const {
    return at.image * cells + list[at.level].first_cell + at.row * list[at.level].width + at.column;
  }
  constexpr bool has_values(const Cell& at) const { return list[at.level].values != nullptr; }
  constexpr Channels operator[](const Cell& at) const {
    const Level& level = list[at.level];
    const Index pixels = level.height * level.width;
    const Index pixel = at.row * level.width + at.column;
    return {level.values + at.image * pixels * channels + (planar ? pixel : pixel * channels),
            planar ? pixels : 1};
  }

  /// From fractions of the input to a level's cells.
  constexpr Box in_cells(const Box& box, int level) const {
    return box.scaled(static_cast<float>(list[level].width),
                      static_cast<float>(list[level].height));
  }

  std::array<Level, kMost> list{};
  int count = 0;
  Index images = 0;
  Index channels = 0;
  Index cells = 0;  ///< Of one image.
  bool planar = true;
};

/// How many levels there are, if each has `per_level` of the bottoms and `others` follow. Throws
/// Error, with `order` as the remedy, if that does not come out.
int levels_in(const LayerSpec& spec, int per_level, int others, const char* order);

/// A layer whose bottoms from `first` on have no gradient, and which takes either layout.
void declare_over_levels(Declaration& d, int first_without_gradient);

/// Sets the gradients that are wanted to zero, for a loss that reaches few cells.
void zero_gradients(const Context& c);

/// Images x cells x channels, of these bottoms.
Wire cells_of(const Translation& t, int first, int levels);

}  // namespace lungo::anchor_free

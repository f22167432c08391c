// A cell predicts a box as its distances to the left, top, right and bottom side, counted in cells.
// Each is a distribution over whole distances, by the logits of its bins (Li et al., 2020), or with
// a single bin the distance itself.
#pragma once

#include "layers/anchor_free/levels.hpp"

namespace lungo::anchor_free {

constexpr int kSides = 4;
using Distances = std::array<float, kSides>;

/// With the cell's centre as the origin.
constexpr Box box_of(const Distances& to) {
  return {-to[0], -to[1], to[2], to[3]};
}

constexpr Box about_centre(const Box& in_cells, const Cell& at) {
  return in_cells.shifted(-0.5F - static_cast<float>(at.column),
                          -0.5F - static_cast<float>(at.row));
}

/// The softmax over one side's bins.
class Distribution {
 public:
  LUNGO_KERNEL Distribution(Channels logits, Index bins) : logits_(logits), largest_(logits[0]) {
    for (Index bin = 1; bin < bins; ++bin) largest_ = std::max(largest_, logits[bin]);
    for (Index bin = 0; bin < bins; ++bin) {
      const float weight = activations::exp(logits[bin] - largest_);
      sum_ += weight;
      moment_ += weight * static_cast<float>(bin);
    }
  }

  LUNGO_KERNEL float mean() const { return moment_ / sum_; }
  LUNGO_KERNEL float probability(Index bin) const {
    return activations::exp(logits_[bin] - largest_) / sum_;
  }
  LUNGO_KERNEL float cross_entropy(Index bin) const {
    return std::log(sum_) + largest_ - logits_[bin];
  }

 private:
  Channels logits_;
  float largest_;
  float sum_ = 0;
  float moment_ = 0;
};

LUNGO_KERNEL Distances predicted_distances(const Levels& boxes, const Cell& at) {
  const Index bins = boxes.channels / kSides;
  const Channels logits = boxes[at];
  Distances distances{};
  for (int side = 0; side < kSides; ++side)
    distances[side] =
        bins == 1 ? logits[side] : Distribution(logits.from(side * bins), bins).mean();
  return distances;
}

/// Throws Error unless the shapes are maps of boxes.
inline Levels box_levels(std::span<const Shape> shapes) {
  const Levels boxes(shapes, "boxes");
  if (boxes.channels % kSides == 0) return boxes;
  throw Error("the channels of its boxes do not divide among four sides",
              "make their `num_output` 4 times the number of bins");
}

}  // namespace lungo::anchor_free

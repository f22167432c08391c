// What TaskAlignedTargets gives, and the losses read: images x cells x 7.
#pragma once

#include "layers/anchor_free/distances.hpp"

namespace lungo::anchor_free {

struct CellTarget {
  static constexpr int kValues = 7;
  static constexpr float kBackground = -1;
  static constexpr float kInCrowd = -2;  ///< Then `label` is no negative here.

  constexpr bool has_object() const { return object >= 0; }

  float object = kBackground;  ///< Its row among the labels.
  float label = -1;            ///< The class, from 0.
  float score = 0;             ///< What that class is to score, and the weight of the box.
  Distances distances{};
};
static_assert(sizeof(CellTarget) == CellTarget::kValues * sizeof(float));

inline const CellTarget* targets_in(const Tensor& tensor) {
  return reinterpret_cast<const CellTarget*>(tensor.data);
}

inline void require_targets(const Shape& shape, const Levels& levels) {
  if (shape == Shape{levels.images, levels.cells, CellTarget::kValues}) return;
  throw Error("it needs a target for each cell of its maps",
              "after the maps, give the top of a TaskAlignedTargets over the same levels");
}

}  // namespace lungo::anchor_free

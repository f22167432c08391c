// YOLO's anchors for a dataset, by k-means with one minus the IoU as the distance.
#pragma once

#include "boxes/box.hpp"
#include "scaffold/survey.hpp"

namespace lungo::scaffold {

/// Boxes at the origin, smallest first, in pixels of a square input that images are fitted into.
std::vector<Box> fitted_anchors(const std::vector<ObjectSize>& objects, int count,
                                float input_side);

}  // namespace lungo::scaffold

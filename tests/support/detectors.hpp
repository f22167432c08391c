// A tiny detector of each family, for the images of shapes.hpp in the LMDB `db`. Each has the
// variables `batch`, `test_batch` and `frozen_norm`.
#pragma once

#include <string>

namespace lungo::test {

std::string tiny_ssd();
/// Also `box_loss`.
std::string tiny_yolo();
/// With masks.
std::string tiny_anchor_free();
/// Also `size` and `channels`.
std::string tiny_mask_rcnn();

/// Writes `db` with twelve images, of which only the first `with_objects` have any, and
/// net.prototxt and solver.prototxt. The solver takes one seeded step of SGD, and saves as `run`.
void put_detector_job(const std::string& net, int with_objects = 12);

}  // namespace lungo::test

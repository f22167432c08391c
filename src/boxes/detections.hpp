// The rows in which blobs hold labelled and detected boxes. They are the SSD fork's.
#pragma once

#include "boxes/box.hpp"

namespace lungo {

/// A row of a 1x1xGx8 blob of labels. Boxes are in fractions of the net's input. A batch without
/// objects has one row of -1.
struct GroundTruthRow {
  static constexpr int kValues = 8;
  float image = -1;
  float label = -1;
  float instance = -1;
  Box box{-1, -1, -1, -1};
  float difficult = -1;  ///< 0, 1, or kCrowd, which is difficult too.

  static constexpr float kCrowd = 2;
  constexpr bool is_placeholder() const { return image < 0; }
};
static_assert(sizeof(GroundTruthRow) == GroundTruthRow::kValues * sizeof(float));

/// A row of a 1x1xDx7 blob of detections, in the same fractions. A batch without detections has a
/// row for each image, with -1 in all else.
struct DetectionRow {
  static constexpr int kValues = 7;
  float image = -1;
  float label = -1;
  float score = -1;
  Box box{-1, -1, -1, -1};

  constexpr bool is_placeholder() const { return label < 0; }
};
static_assert(sizeof(DetectionRow) == DetectionRow::kValues * sizeof(float));

}  // namespace lungo

// Checks of a blob of labelled boxes, for the layers that read one.
#pragma once

#include <span>

#include "boxes/detections.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// Throws Error unless the last axis has `values`. `what` completes "its bottom must hold".
void require_rows(const Shape& shape, int input, int values, const char* what);

/// For a layer whose `num_classes` counts the background.
constexpr const char* kNumberClassesRemedy =
    "number the classes from 1 without gaps, and make `num_classes` one more than the last; the "
    "zoo's `classes` is the last";

struct LabelRange {
  Index classes = 0;
  Index background = 0;
};

/// Throws Error, which the net completes with the record, for an object whose label is out of
/// range.
void check_truths(std::span<const GroundTruthRow> rows, int input, const LabelRange& range);

}  // namespace lungo

// Decoding, NMS and listing of boxes in ONNX. A box is the last axis of a tensor. Until the rows
// are listed every image has as many boxes, and those that do not count score kDropped.
#pragma once

#include <limits>

#include "boxes/coding.hpp"
#include "lungo/onnx.hpp"

namespace lungo::deploy {

constexpr float kDropped = std::numeric_limits<float>::lowest();

/// As decode_box does it, from offsets that have been multiplied by their variances.
Wire decode(BoxCode code, const Wire& priors, const Wire& offsets, float most_growth);
/// From centres and sides.
Wire boxes_around(const Wire& centres, const Wire& sides);
/// The shorter of each box's sides, without the last axis.
Wire least_side(const Wire& boxes);

/// From `list`, images x items x ..., the items at `places`, images x count.
Wire take(const Wire& list, const Wire& places);

/// Only boxes of one group, such as a class, suppress each other.
struct Candidates {
  Wire scores;  ///< Images x groups x items.
  Wire boxes;   ///< Images x groups x items x 4, or without the groups if they share their boxes.
  bool share_boxes = false;
  Index least_count = 0;  ///< Of the scores of one image.
};

/// Each is images x count, with the best first.
struct Survivors {
  Wire scores;
  Wire boxes;
  Wire groups;  ///< As floats.
  Wire items;
  Index count = 0;
};

/// `most` is for each image, and if it is negative there is no limit.
Survivors suppress(const Candidates& candidates, float least_score, float overlap, Index most);
/// The same without NMS, for groups that share their boxes.
Survivors best_of(const Candidates& candidates, float least_score, Index most);
/// The same by DIoU-NMS, for groups that share their boxes. ONNX has no operator for it, so it is a
/// loop.
Survivors suppress_by_diou(const Candidates& candidates, float least_score, float overlap,
                           float beta, Index most);

/// Of `rows`, images x count x values, those whose score counts, each behind its image's number.
Wire listed(const Wire& rows, const Wire& scores, Index values);

enum class RowOrder { kByScore, kByLabel };
/// A matrix of DetectionRows, with placeholders if no image has a box. Any `extra` value of each
/// survivor follows its row.
Wire detections(const Survivors& survivors, const Wire& labels, RowOrder order,
                const std::optional<Wire>& extra = {});
/// That matrix in the shape of a detector's top.
Wire as_detection_blob(const Wire& rows);

}  // namespace lungo::deploy

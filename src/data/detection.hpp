// What a detector finds, in an image's own pixels.
#pragma once

#include <span>

#include "boxes/coco_score.hpp"
#include "boxes/detections.hpp"
#include "boxes/soft_mask.hpp"
#include "data/augment/scene.hpp"

namespace lungo {

struct Detection {
  int label = 0;
  float score = 0;
  Box box;  ///< Inside the image.
  std::optional<SoftMask> mask;
};

/// The values of a blob of detections and, unless there are none, of their masks.
struct DetectorOutput {
  std::span<const float> rows;
  std::span<const float> masks;
  int mask_side = 0;

  std::size_t size() const { return rows.size() / DetectionRow::kValues; }
  /// Nothing, unless that row holds a detection in this image of the batch.
  std::optional<DetectionRow> row(std::size_t i, Index image) const;
};

/// Those of one image of the batch, best first. Its image has this size, and lay in `frame`.
std::vector<Detection> detections_in(const DetectorOutput& output, Index image,
                                     const augment::Frame& frame, augment::Size size);

void sort_by_score(std::vector<Detection>& detections);

/// The record's objects as COCO scores them. `image` is the size that they were labelled at.
std::vector<CocoInstance> coco_objects(const AnnotatedRecord& record, augment::Size size,
                                       bool with_masks);
CocoInstance coco_detection(const Detection& detection, augment::Size size);

}  // namespace lungo

// Which of an image's anchors or RoIs are trained on, and for which objects.
#pragma once

#include "boxes/detections.hpp"
#include "boxes/matching.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// One image's labelled boxes, in pixels.
struct ImageObjects {
  /// `input` is the shape of the net's input.
  ImageObjects(std::span<const GroundTruthRow> labels, Index image, const Shape& input);

  std::vector<Box> boxes;
  std::vector<Index> rows;  ///< Where each of the boxes stands in the labels.
  std::vector<Box> crowds;
};

struct RegionSample {
  Index candidate = 0;
  int object = kUnmatched;  ///< Among the image's. The background has none.
};

class RegionSampler {
 public:
  /// With `serves_every_object`, an object's best candidates count however little they overlap it.
  RegionSampler(const Params& params, bool serves_every_object);

  Index most_samples() const { return samples_; }
  Index most_positives() const { return positives_; }

  /// The positives come first. A candidate that lies mostly in a crowd is never background.
  std::vector<RegionSample> draw(const BoxList& candidates, const ImageObjects& objects,
                                 Random random) const;

 private:
  Index samples_;
  Index positives_;
  float positive_overlap_;
  float negative_overlap_;
  bool serves_every_object_;
};

}  // namespace lungo

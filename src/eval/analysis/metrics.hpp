// Scores that can be taken again on a resampled set, without matching anything again.
#pragma once

#include "boxes/coco_score.hpp"
#include "eval/analysis/evidence.hpp"

namespace lungo::analysis {

Metric accuracy_metric(const std::vector<TestedImage>& images);

Metric coco_box_metric(const std::vector<TestedImage>& images);
/// `scorer` has had each of the images, with its place among them as its id.
Metric coco_metric(std::string name, const CocoScorer& scorer,
                   const std::vector<TestedImage>& images);

/// As a DetectionEvaluate layer has them.
struct VocRules {
  ApVersion version = ApVersion::kIntegral;
  float overlap = 0.5F;
  bool counts_difficult = false;
  Index classes = 0;  ///< The mean is over so many, even if some have no object.
};
Metric voc_metric(const std::vector<TestedImage>& images, const VocRules& rules);

}  // namespace lungo::analysis

// What a CocoEvaluate layer hands to the code that scores a whole set.
#pragma once

#include "layer/detection_states.hpp"

namespace lungo {

/// Of the latest batch.
struct CocoState : BatchInSet {
  std::vector<float> detections;
  std::vector<float> masks;
  int mask_side = 0;
};

}  // namespace lungo

// What the layers that detect and judge share with the code that scores a whole set.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

/// Where the next batch lies in the set. The layer counts on by itself if nobody tells it.
struct BatchInSet : State {
  Index first = 0;  ///< How many images come before it.
  /// The batch's images from this one on have been seen already.
  Index fresh = std::numeric_limits<Index>::max();
};

struct DetectorState : BatchInSet {
  /// The highest that any class but the background has had, however low.
  std::optional<float> best_score;
};

struct JudgeState : BatchInSet {
  float overlap_threshold = 0;
  bool counts_difficult = false;
  Index classes = 0;  ///< Without the background.
};

/// Of the latest batch.
struct CocoState : BatchInSet {
  std::vector<float> detections;
  std::vector<float> masks;
  int mask_side = 0;
};

}  // namespace lungo

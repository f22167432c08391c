// Ranking boxes by score, and non-maximum suppression (NMS).
#pragma once

#include <optional>
#include <vector>

#include "boxes/box.hpp"
#include "lungo/shape.hpp"

namespace lungo {

struct ScoredBox {
  float score = 0;  ///< Not NaN.
  int label = 0;    ///< A class, or a pyramid's level: only boxes of one label suppress each other.
  int index = 0;    ///< The caller's, such as a prior's number. The lower wins a tie.
  Box box;
};

constexpr Index kNoLimit = -1;

/// Keeps the `most` of highest score, best first. A negative `most` keeps all.
void keep_highest(std::vector<ScoredBox>& boxes, Index most);

/// By label, and within one the best first.
void sort_by_label(std::vector<ScoredBox>& boxes);

/// The limits hold for each label.
struct Nms {
  float threshold = 0.5F;  ///< A box goes if its IoU with a better one that stays is above this.
  Index top_k = kNoLimit;  ///< Only so many of the best are looked at.
  float eta = 1;           ///< Each box that stays multiplies a threshold above 0.5 by this.
  Index most_kept = kNoLimit;
  /// DIoU-NMS (Zheng et al., 2020): the IoU is lessened by this power of the squared distance of
  /// the centres over the squared diagonal of the hull.
  std::optional<float> diou_beta;
};

/// The boxes that stay, in the order of sort_by_label.
std::vector<ScoredBox> suppress(std::vector<ScoredBox> boxes, const Nms& rule);

}  // namespace lungo

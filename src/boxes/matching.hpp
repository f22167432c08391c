// Which labelled box each prior, anchor or proposal answers for. An empty box matches nothing.
#pragma once

#include "boxes/box_list.hpp"

namespace lungo {

constexpr int kUnmatched = -1;

/// For each candidate.
struct NearestTruths {
  std::vector<int> ground_truths;  ///< The first of highest IoU, or kUnmatched if it meets none.
  std::vector<float> overlaps;     ///< That IoU.
};

NearestTruths nearest_truths(const BoxList& candidates, std::span<const Box> ground_truths);

/// For each ground truth, a candidate of its own, or kUnmatched if none that meets it is left. The
/// free pair of highest IoU is joined first. The earliest candidate, and then ground truth, wins a
/// tie.
std::vector<int> pair_off(const BoxList& candidates, std::span<const Box> ground_truths);

}  // namespace lungo

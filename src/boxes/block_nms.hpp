// Non-maximum suppression within a kernel.
#pragma once

#include "boxes/nms.hpp"
#include "lungo/block.hpp"

namespace lungo {

/// Goes through `count` boxes that are ranked already, by the rule's `threshold`, `eta` and
/// `most_kept`. `box_of(i)` may be nothing, for one that takes no part. Calls `keep(i, place)` for
/// each that stays, and returns their number. `kept` has room for those.
template <typename BoxOf, typename Keep>
LUNGO_KERNEL Index suppress(const Block& block, Index count, const Nms& rule, const BoxOf& box_of,
                            Box* kept, const Keep& keep) {
  const auto earlier = [](int a, int b) { return a < b ? a : b; };
  const auto none = static_cast<int>(count);
  float threshold = rule.threshold;
  Index found = 0;
  // Each thread holds one box against all that have stayed. Then they settle among themselves.
  for (Index first = 0; first < count && found != rule.most_kept; first += block.size()) {
    const auto own = static_cast<int>(first + block.rank());
    std::optional<Box> box;
    if (own < count) box = box_of(own);
    float overlap = 0;
    for (Index seen = 0; found != rule.most_kept; ++found) {
      for (; box && seen < found && overlap <= threshold; ++seen)
        overlap = std::max(overlap, iou(kept[seen], *box));
      const int next = block.reduce(box && overlap <= threshold ? own : none, earlier);
      if (next == none) break;
      if (next == own) {
        kept[found] = *box;
        keep(own, found);
        box.reset();
      }
      block.sync();
      if (threshold > 0.5F) threshold *= rule.eta;
    }
  }
  return found;
}

}  // namespace lungo

#include "boxes/box_list.hpp"

namespace lungo {

void BoxList::push_back(const Box& box) {
  xmin_.push_back(box.xmin);
  ymin_.push_back(box.ymin);
  xmax_.push_back(box.xmax);
  ymax_.push_back(box.ymax);
}

bool BoxList::any_overlaps(const Box& box, float threshold) const {
  constexpr Index kRun = 64;  // No branch inside a run, so that it is vectorised.
  const Box own = box;
  for (Index first = 0; first < size(); first += kRun) {
    const Index end = std::min(first + kRun, size());
    int found = 0;
    for (Index i = first; i < end; ++i) found += iou((*this)[i], own) > threshold ? 1 : 0;
    if (found > 0) return true;
  }
  return false;
}

}  // namespace lungo

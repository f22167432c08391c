// Many boxes, kept by coordinate so that one box is compared with several at a time.
#pragma once

#include <vector>

#include "boxes/box.hpp"
#include "lungo/shape.hpp"

namespace lungo {

class BoxList {
 public:
  Index size() const { return std::ssize(xmin_); }
  Box operator[](Index i) const { return {xmin_[i], ymin_[i], xmax_[i], ymax_[i]}; }
  void push_back(const Box& box);

  /// Whether the IoU of `box` and any of these is above the threshold.
  bool any_overlaps(const Box& box, float threshold) const;

 private:
  std::vector<float> xmin_;
  std::vector<float> ymin_;
  std::vector<float> xmax_;
  std::vector<float> ymax_;
};

}  // namespace lungo

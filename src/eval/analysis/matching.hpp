// Which detection stands for which label, as COCO decides it at an IoU of 0.5.
#pragma once

#include <map>

#include "boxes/thresholds.hpp"
#include "eval/analysis/evidence.hpp"

namespace lungo::analysis {

constexpr float kMatchingIou = 0.5F;
/// Up to this, a box has nothing to do with an object.
constexpr float kBackgroundIou = 0.1F;
constexpr int kNone = -1;

/// Best first, each detection takes the free label of its class that it overlaps most.
struct Matches {
  explicit Matches(const TestedImage& image);

  std::vector<Verdict> verdicts;  ///< For each detection. Beyond a class's best 100, it is ignored.
  std::vector<int> found_by;      ///< For each label, a detection or kNone.
};

struct Nearest {
  int index = kNone;
  float overlap = 0;
};

/// Of the labels that count and that `accepts` says yes to, given their index.
template <typename Accepts>
Nearest nearest_label(const TestedImage& image, const Box& box, const Accepts& accepts) {
  Nearest nearest;
  for (int i = 0; i < std::ssize(image.labels); ++i) {
    const float overlap = iou(box, image.labels[i].box);
    if (overlap > nearest.overlap && image.labels[i].counts() && accepts(i)) nearest = {i, overlap};
  }
  return nearest;
}

/// By label, with the detections best first.
std::map<int, JudgedClass> judged_classes(const Evidence& evidence,
                                          std::span<const Matches> matches);

/// A label and what was found there. Either may be kNone, for a miss or a false alarm.
struct Pairing {
  int label = kNone;
  int found = kNone;
  bool is_right = false;
};

/// Of the detections that reach their class's threshold. Those that are not right then take what
/// labels of other classes are left.
std::vector<Pairing> pairings_in(const TestedImage& image, const Matches& matches,
                                 std::span<const float> thresholds);

}  // namespace lungo::analysis

#include "boxes/thresholds.hpp"

#include <functional>

namespace lungo {

OperatingPoint operating_point(const JudgedClass& judged, float threshold) {
  OperatingPoint point{.threshold = threshold, .objects = judged.objects};
  for (const JudgedDetection& one : judged.detections) {
    if (one.score < threshold) continue;
    ++point.given;
    point.right += one.right ? 1 : 0;
  }
  return point;
}

OperatingPoint best_operating_point(JudgedClass judged) {
  std::vector<JudgedDetection>& all = judged.detections;
  std::ranges::sort(all, std::greater(), &JudgedDetection::score);
  OperatingPoint best{.objects = judged.objects};
  OperatingPoint point = best;
  for (std::size_t i = 0; i < all.size(); ++i) {
    ++point.given;
    point.right += all[i].right ? 1 : 0;
    const float next = i + 1 < all.size() ? all[i + 1].score : 0;
    const float halfway = (all[i].score + next) / 2;
    point.threshold = halfway > next ? halfway : all[i].score;
    if (next != all[i].score && point.f1() > best.f1()) best = point;
  }
  return best;
}

std::vector<float> best_thresholds(const std::map<int, JudgedClass>& classes) {
  constexpr Index kFewestObjects = 10;
  constexpr double kLeastF1 = 0.2;
  constexpr int kMostLabels = 1 << 20;
  const auto best_or = [&](const JudgedClass& judged, float otherwise) {
    const OperatingPoint best = best_operating_point(judged);
    const bool is_sound = judged.objects >= kFewestObjects && best.f1() >= kLeastF1;
    return is_sound && best.threshold >= 0 && best.threshold <= 1 ? best.threshold : otherwise;
  };
  JudgedClass together;
  for (const auto& [label, one] : classes) {
    together.detections.insert(together.detections.end(), one.detections.begin(),
                               one.detections.end());
    together.objects += one.objects;
  }
  const float shared = best_or(together, kDefaultThreshold);
  std::vector<float> thresholds;
  for (const auto& [label, one] : classes) {
    if (label < 0 || label >= kMostLabels) continue;
    thresholds.resize(label, shared);
    thresholds.push_back(best_or(one, shared));
  }
  return thresholds;
}

float threshold_of(int label, std::span<const float> thresholds) {
  return label >= 0 && label < std::ssize(thresholds) ? thresholds[label] : kDefaultThreshold;
}

}  // namespace lungo

// The score from which a class's detections are worth giving: that of its best F1.
#pragma once

#include <map>

#include "boxes/average_precision.hpp"

namespace lungo {

/// For a model that has none of its own.
constexpr float kDefaultThreshold = 0.25F;

/// A class over a whole set.
struct JudgedClass {
  std::vector<JudgedDetection> detections;
  Index objects = 0;
};

/// What comes of keeping the detections that score `threshold` or more.
struct OperatingPoint {
  float threshold = kDefaultThreshold;
  Index right = 0;
  Index given = 0;
  Index objects = 0;

  double precision() const { return share(right, given); }
  double recall() const { return share(right, objects); }
  double f1() const { return share(2 * right, given + objects); }

 private:
  static double share(Index part, Index whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
  }
};

OperatingPoint operating_point(const JudgedClass& judged, float threshold);
/// Its threshold lies halfway between the lowest score that it keeps and the next.
OperatingPoint best_operating_point(JudgedClass judged);

/// By label. A class with too few objects to tell takes the best threshold of all classes together.
/// Where even the best is poor, it would only let noise through, and the default stays.
std::vector<float> best_thresholds(const std::map<int, JudgedClass>& classes);

/// From such a list, which may be empty.
float threshold_of(int label, std::span<const float> thresholds);

}  // namespace lungo

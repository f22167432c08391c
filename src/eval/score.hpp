// What a test makes of one output of a net.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lungo/shape.hpp"

namespace lungo {

struct ClassResult {
  int label = 0;
  std::string name;
  Index objects = 0;
  Index detections = 0;
  double average_precision = 0;
  std::vector<double> precisions;  ///< At even steps of recall from 0 to 1. None without objects.
};

/// What lies behind a detector's one figure.
struct Breakdown {
  struct Figure {
    std::string key;  ///< In JSON.
    std::string title;
    double value = 0;
  };

  std::string convention;  ///< "11point AP at IoU 0.5"
  std::vector<ClassResult> classes;
  std::vector<Figure> figures;
  double curve_overlap = 0.5;     ///< The IoU at which the classes' `precisions` are taken.
  std::vector<float> thresholds;  ///< By label, as `best_thresholds` gives them. None for masks.

  /// The table and the figures, as text.
  std::vector<std::string> lines() const;
};

struct Score {
  static constexpr std::size_t kMostShown = 32;  ///< Values, in a log.

  std::string name;
  std::vector<double> values;
  float loss_weight = 0;
  std::optional<Breakdown> breakdown;
};

/// Those of the first score that has any.
std::vector<float> thresholds_in(const std::vector<Score>& scores);

}  // namespace lungo

// All that is said of a model's mistakes on a test set. docs/mistakes.md explains each part.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "eval/analysis/bootstrap.hpp"
#include "eval/analysis/lost_ap.hpp"
#include "eval/analysis/suspects.hpp"

namespace lungo::analysis {

struct ClassAnalysis {
  int label = 0;
  OperatingPoint in_use;  ///< At the threshold that `predict` takes.
  OperatingPoint best;
  std::vector<OperatingPoint> by_threshold;  ///< At 0, 0.01 and so on.
  std::vector<double> precisions;            ///< Its `precision_curve`.
};

/// The class that is labelled and the one that is given. kNone is the background.
using Confusion = std::map<std::pair<int, int>, Index>;

struct WorstImage {
  Index image = 0;  ///< Its place in the evidence.
  Index mistakes = 0;
  std::vector<Pairing> pairings;
};

struct Analysis {
  /// `thresholds` are the model's own, and may be empty. The evidence has an image.
  Analysis(Evidence tested, std::vector<float> thresholds);

  /// With "background" for kNone.
  std::string name_of(int label) const;
  /// The cells off the diagonal, the fullest first.
  std::vector<std::pair<std::pair<int, int>, Index>> confusions() const;

  Evidence evidence;
  std::vector<Interval> intervals;
  std::vector<ClassAnalysis> classes;
  Confusion confusion;
  std::optional<LostAp> lost;
  std::vector<WorstImage> worst;  ///< All with a mistake, by their number and then their scores.
  std::vector<Suspect> suspects;
};

nlohmann::ordered_json as_json(const Analysis& analysis);
nlohmann::ordered_json as_json(const std::vector<Interval>& intervals);
/// What is most worth knowing, as text.
std::vector<std::string> summary_lines(const Analysis& analysis);

}  // namespace lungo::analysis

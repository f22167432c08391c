// Gathers the evidence while a net is scored.
#pragma once

#include "eval/analysis/metrics.hpp"
#include "eval/evaluator.hpp"
#include "eval/prediction_tap.hpp"
#include "eval/stored_images.hpp"

namespace lungo::analysis {

/// For a test that sees each record once.
class Collector {
 public:
  /// `layers` are those that the net was built from.
  Collector(Net& net, const Layers& layers, const ScoringOptions& options);

  /// Nothing, unless the net classifies or detects in stored images.
  std::optional<Evidence> finish();
  /// That of those images.
  const std::optional<Params>& data_layer() const { return tap_.data_layer(); }

 private:
  void add_classified(const TappedImage& tapped, TestedImage& image) const;
  void add_detected(const TappedImage& tapped, TestedImage& image);

  Net& net_;
  PredictionTap tap_;
  std::optional<StoredImages> stored_;
  std::vector<TestedImage> images_;
  std::vector<VocRules> voc_rules_;
  std::vector<TestedImage> unclipped_;  // As a DetectionEvaluate layer sees them, if there is one.
  std::optional<CocoScorer> masks_;     // They are judged as they come, being too large to keep.
};

}  // namespace lungo::analysis

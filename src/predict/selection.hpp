// Which of a detector's findings are given.
#pragma once

#include "data/detection.hpp"
#include "lungo/params.hpp"

namespace lungo {

/// What the user says, over and above the model.
struct Selection {
  std::optional<float> threshold;
  std::optional<float> nms;
  std::vector<std::string> keep;  ///< Names, or else labels. Empty for all.
  std::optional<int> max_detections;

  /// Throws Error for a value that is out of range. `prefix` goes before its name.
  void check(const std::string& prefix = {}) const;
  bool needs_detector() const { return nms || !keep.empty() || max_detections; }
};

/// `net`, with that NMS, and room for that many detections. Throws Error if it has no NMS to set.
Params with_selection(const Params& net, const Selection& selection);

class Selector {
 public:
  /// Both lists are the model's, by label, and may be empty. Throws Error for a class to keep that
  /// it lacks.
  Selector(Selection selection, const std::vector<std::string>& names,
           std::vector<float> thresholds);

  float threshold(int label) const;
  /// `found` is best first. With a `floor`, lower scores than the thresholds pass too.
  std::vector<Detection> selected(std::vector<Detection> found, float floor = 1) const;

 private:
  Selection selection_;
  std::vector<float> thresholds_;
  std::vector<int> kept_;
};

}  // namespace lungo

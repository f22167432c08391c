// Watches a test, and notes what the net makes of a few images that are spread over it.
#pragma once

#include "eval/prediction_tap.hpp"
#include "train/logs/test_images.hpp"
#include "train/solver_nets.hpp"

namespace lungo {

class TestSampler {
 public:
  TestSampler(Net& net, const SolverNet& source);

  /// None, unless the net classifies or detects in stored images.
  std::vector<TestImage> images() const;

 private:
  void note(const TappedImage& image);

  Net& net_;
  PredictionTap tap_;
  std::vector<Classified> classified_;
  std::vector<Detected> detected_;
};

}  // namespace lungo

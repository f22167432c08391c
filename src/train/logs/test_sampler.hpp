// Watches a test, and notes what the net makes of a few images that are spread over it.
#pragma once

#include "runtime/net.hpp"
#include "train/logs/test_images.hpp"
#include "train/solver_nets.hpp"

namespace lungo {

/// It observes the net for as long as it lives. It copies blobs as they are written, so the net
/// need not keep them, and its plan stays as it is.
class TestSampler {
 public:
  TestSampler(Net& net, const SolverNet& source);
  TestSampler(const TestSampler&) = delete;
  TestSampler& operator=(const TestSampler&) = delete;
  ~TestSampler() { net_.observe(nullptr); }

  /// None, unless the net classifies or detects in stored images.
  std::vector<TestImage> images() const;

 private:
  void after(const Step& step);
  void choose_rows();
  void note_classes();
  void note_detections();

  Net& net_;
  std::optional<Params> data_layer_;
  int feed_node_ = -1;
  int judge_node_ = -1;  // Its inputs are the predictions, the labels and any masks.
  bool detects_ = false;
  Index wanted_ = 0;
  Index stride_ = 1;
  Index seen_ = 0;

  // Of the pass that is running.
  std::vector<Index> rows_;
  std::map<ValueId, Array> copies_;

  std::vector<Classified> classified_;
  std::vector<Detected> detected_;
};

}  // namespace lungo

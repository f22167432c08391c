// What tests that run nets need.
#pragma once

#include "runtime/model.hpp"
#include "support/testing.hpp"
#include "verify/comparison.hpp"

namespace lungo::test {

/// Every test that runs a net takes its device from here, and never touches that device's memory.
/// It is the stand-in GPU if that is loaded, and otherwise the CPU.
std::unique_ptr<Backend> open_test_device(bool optimize = true);

inline const NetOptions kTraining{.state = {Phase::kTrain}, .backward = true};

/// A model of one net, on the test device. The file is called net.prototxt.
class TestNet {
 public:
  explicit TestNet(const std::string& prototxt, const NetOptions& options = kTraining,
                   std::uint64_t seed = 1);

  Net& net() const { return model_.net(); }
  Net* operator->() const { return &net(); }
  const Weights& weights() const { return model_.weights(); }

  std::vector<float> read(const std::string& blob) const;
  void write(const std::string& blob, const std::vector<float>& values) const;
  /// Empty for a weight that has no gradient.
  std::vector<float> weight_gradient(const std::string& layer, int index = 0) const;

 private:
  std::unique_ptr<Backend> device_;
  Model model_;
};

/// The types of the nodes after the passes, as in "Input Convolution+ReLU".
std::string node_types(const Net& net);

/// For EXPECT_TRUE: whether something was compared, and the error is at most `tolerance`.
testing::AssertionResult within(const verify::Difference& difference, double tolerance);

}  // namespace lungo::test

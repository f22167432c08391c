// The stand-in GPU, from a test's side. ctest runs the tests a second time with it loaded.
#pragma once

#include "stand_in/controls.hpp"
#include "support/nets.hpp"

namespace lungo::test {

/// Null unless the stand-in is loaded.
stand_in::Controls* stand_in_gpu();

/// The kernels of liblungo that the stand-in has not run since its controls were last reset.
std::vector<std::string> kernels_not_run();

/// For tests of the CUDA device. Each starts with a GPU in its usual state, and skips without one.
class OnStandIn : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static stand_in::Settings& settings() { return stand_in_gpu()->settings; }
  static stand_in::Counts& counts() { return stand_in_gpu()->counts; }
  /// Runs the tool on a GPU with these settings, as in "driver=0".
  static Outcome run_lungo_with(const std::string& gpu, const std::string& arguments);
};

}  // namespace lungo::test

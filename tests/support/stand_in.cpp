#include "support/stand_in.hpp"

#include <dlfcn.h>

namespace lungo::test {

stand_in::Controls* stand_in_gpu() {
  auto* controls =
      reinterpret_cast<decltype(&stand_in_controls)>(dlsym(RTLD_DEFAULT, "stand_in_controls"));
  return controls != nullptr ? controls() : nullptr;
}

std::vector<std::string> kernels_not_run() {
  std::map<std::string, bool> have_run;
  reinterpret_cast<decltype(&stand_in_list_kernels)>(dlsym(RTLD_DEFAULT, "stand_in_list_kernels"))(
      "/liblungo", have_run);
  EXPECT_GT(have_run.size(), 100U) << "the kernels have not been found";
  std::vector<std::string> names;
  for (const auto& [name, has_run] : have_run) {
    if (!has_run) names.push_back(name);
  }
  return names;
}

void OnStandIn::SetUp() {
  if (stand_in_gpu() == nullptr) {
    ASSERT_EQ(std::getenv("LUNGO_REQUIRE_STAND_IN"), nullptr) << "the stand-in GPU did not load";
    GTEST_SKIP() << "this test needs the stand-in GPU, which ctest loads in a build with CUDA";
  }
  *stand_in_gpu() = {};
}

void OnStandIn::TearDown() {
  if (stand_in_gpu() == nullptr) return;
  EXPECT_EQ(counts().violations, 0);
  *stand_in_gpu() = {};
}

Outcome OnStandIn::run_lungo_with(const std::string& gpu, const std::string& arguments) {
  return run_shell("STAND_IN_CARD='" + gpu + "' '" + build_path("bin/lungo") + "' " + arguments);
}

}  // namespace lungo::test

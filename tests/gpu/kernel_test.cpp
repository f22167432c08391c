// The kernels as nvcc has compiled them, and what keeps a faulty one out.
#include <fmt/core.h>

#include <filesystem>

#include "device/gpu.hpp"
#include "support/stand_in.hpp"
#include "verify/self_test.hpp"

namespace lungo::test {
namespace {

using namespace verify;
using GpuKernels = OnStandIn;

TEST_F(GpuKernels, EachIsHeldToTheCpu) {
  const auto oracle = open_cpu({.optimize = false});
  const auto hold = [&](const std::vector<SelfCheck>& checks, const DeviceOptions& options) {
    const auto device = open_gpu(0, options);
    for (const SelfCheck& check : checks) {
      // The stand-in's convolutions lose no bits, so this is stricter than the self-test.
      EXPECT_TRUE(within(run_check(check, *oracle, *device), options.bf16 ? 6e-2 : 1e-4))
          << check.name;
    }
  };
  hold(self_checks(), {.tf32 = false});
  hold(self_checks(), {.optimize = false, .tf32 = false});
  hold(bf16_checks(), {.bf16 = true});
  for (const std::string& kernel : kernels_not_run())
    ADD_FAILURE() << "no check runs " << kernel
                  << "\nGive it a case, or keep it from the GPU with `cpu_for`";
}

// More than a block has threads, and more than one tile of its sort.
TEST_F(GpuKernels, MatchMineAndProposeAmongThousandsOfBoxes) {
  const Specimen regions{
      {normal({2, 1, 40, 40}), normal({2, 1, 20, 20}), normal({2, 1, 160, 160}),
       separated({2, 6000}), normal({2, 24000}), objects(9, 2, 2)},
      R"(layer { type: "Anchors" bottom: ["x0", "x1", "x2"] top: "anchors" anchors_param { size: [40, 80] } }
         layer { type: "DummyData" top: "info" dummy_data_param { shape { dim: [2, 3] } data_filler { value: 160 } } }
         layer { type: "RegionProposals" bottom: ["x3", "x4", "anchors", "info"] top: "proposals"
                 region_proposals_param { top_k: 2500 keep_top_k: 900 } }
         layer { type: "AnchorTargets" bottom: ["anchors", "x5", "x2"] top: ["labels", "offsets"] }
         layer { type: "ROITargets" bottom: ["proposals", "x5", "x2"] top: ["a", "b", "c", "d", "e", "f"]
                 roi_targets_param { num_classes: 3 samples: 64 } }
         layer { type: "Power" bottom: "proposals" top: "shown" })",
      Phase::kTrain,
      false};
  const auto ssd = [](const std::string& options) {
    return Specimen{{normal({2, 1, 30, 30}), normal({2, 1, 90, 90}), normal({2, 10800}),
                     normal({2, 8100}), objects(21, 2, 2)},
                    R"(layer { type: "PriorBox" bottom: ["x0", "x1"] top: "priors"
                               prior_box_param { min_size: 30 aspect_ratio: 2 } }
                       layer { type: "MultiBoxLoss" bottom: ["x2", "x3", "priors", "x4"] top: "loss"
                               multibox_loss_param { num_classes: 3 code_type: CENTER_SIZE )" +
                        options + " } }"};
  };
  for (const Specimen& net :
       {regions, ssd(""), ssd("nms_param { nms_threshold: 0.6 top_k: 2200 }")}) {
    EXPECT_TRUE(within(compare(Trial(net, *open_cpu({}), false, 1).run(),
                               Trial(net, *open_gpu(0, {}), false, 1).run()),
                       1e-4));
  }
}

TEST_F(GpuKernels, APlantedFaultFailsWhateverTheOrderOfTheThreads) {
  const auto selftest = [](const std::string& fault, int seed) {
    return run_shell(fmt::format(
        "FAULT='{}' STAND_IN_CARD=seed={} '{}' selftest --gpu=0 --only=Planted/plain --plugin='{}'",
        fault, seed, build_path("bin/lungo"), build_path("lib/libplanted_plugin.so")));
  };
  const Outcome sound = selftest("", 1);
  EXPECT_EQ(sound.status, 0) << sound.err;
  for (const auto& [fault, report] :
       {std::pair{"blocks race", "a race: a write of what another block has written"},
        {"threads race", "of what another thread has"},
        {"shared race", ".shared."},
        {"misaligned", "a misaligned access of 16 bytes"},
        {"stray", "a stray access"},
        {"host", "through a host pointer"},
        {"instruction", "lacks the instruction `nanosleep"}}) {
    for (const int seed : {1, 1000}) {
      const Outcome outcome = selftest(fault, seed);
      EXPECT_EQ(outcome.status, 1) << fault;
      EXPECT_TRUE(mentions(outcome.err, {report, "copy"})) << fault;
    }
  }
}

// nvcc compiles each of these without a word.
TEST_F(GpuKernels, APluginWhoseConstexprHelperReachesTheHostDoesNotBuild) {
  const std::string installed = build_path("example/installed");
  if (!std::filesystem::exists(installed)) {
    ASSERT_EQ(std::getenv("LUNGO_REQUIRE_EXAMPLE"), nullptr);
    GTEST_SKIP() << "ctest installs the copy that this test needs";
  }
  const ScratchFolder scratch;
  put("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.24)
    project(helper CXX)
    find_package(lungo REQUIRED)
    lungo_add_plugin(helper helper.cpp))");
  put("helper.cpp", R"(#include <lungo/parallel.hpp>
    inline float tripled(float x) { return 3 * x; }
    constexpr float kTable[] = {1, 2, 4};
    constexpr float calls(float x) { return x > 0 ? tripled(x) : 0; }
    constexpr float looks_up(float x) { return kTable[static_cast<int>(x)]; }
    constexpr float draws(float x) { return x > 0 ? rand() : 0; }
    constexpr float throws(float x) { return x > 0 ? x : throw 1; }
    constexpr float finds(float* y) { return *std::lower_bound(y, y + 3, 1.0F); }
    constexpr float sound(float x) { return std::max(x, 1.0F); }
    constexpr float unused(float x) { return x > 0 ? srand(1), x : 0; }
    LUNGO_KERNEL void kernel(lungo::Index i, float* y) {
      y[i] = expf(sound(calls(y[i]) + looks_up(y[i]) + draws(y[i]) + throws(y[i]))) + finds(y);
    }
    float run(lungo::Device& device, float* y) {
      lungo::parallel_for<kernel>(device, 1, y);
      return unused(1);
    })");
  const Outcome built = run_shell("env -u LD_PRELOAD sh -c \"cmake -B build -DCMAKE_PREFIX_PATH='" +
                                  installed + "' && cmake --build build\" 2>&1");
  EXPECT_NE(built.status, 0);
  EXPECT_TRUE(mentions(
      built.out, {"helper.cpp:4: error: a kernel reaches `tripled(float)`", "helper.cpp:5: error",
                  "kTable", "helper.cpp:6: error: a kernel reaches `rand`", "helper.cpp:7: error",
                  "helper.cpp:8: error"}));
  for (const char* sound : {"srand", "expf", "helper.cpp:9", "threadIdx"})
    EXPECT_EQ(built.out.find(sound), std::string::npos) << built.out;
}

TEST_F(GpuKernels, RunTheirThreadsInASeededOrder) {
  // Whichever bad label is found first is reported.
  const auto first_found = [](int seed) {
    settings().seed = seed;
    const TestNet net(R"(
      layer { name: "in" type: "Input" top: ["x", "label"] input_param { shape { dim: [900, 2] } shape { dim: 900 } } }
      layer { name: "loss" type: "SoftmaxWithLoss" bottom: ["x", "label"] })");
    net.write("label", std::vector<float>(900, 7));
    net->forward();
    return error_of([&] { net->check_labels(); });
  };
  std::set<std::string> reports;
  for (const int seed : {100, 200, 300, 400}) reports.insert(first_found(seed));
  EXPECT_GT(reports.size(), 2U);
  EXPECT_TRUE(reports.contains(first_found(200)));
}

}  // namespace
}  // namespace lungo::test

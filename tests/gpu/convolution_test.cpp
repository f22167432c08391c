// cuDNN's plans, their alignment, and the way out of each refusal.
#include <fmt/core.h>

#include <cmath>

#include "device/gpu.hpp"
#include "format/prototxt.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"
#include "verify/self_test.hpp"

namespace lungo::test {
namespace {

using namespace verify;
using GpuConvolution = OnStandIn;

constexpr Index kNotSupported = 3000;

Specimen convolution(const Shape& input, const std::string& options,
                     const std::string& type = "Convolution") {
  return specimen_of({type + "/", "convolution_param { " + options + " }", {normal(input)}});
}

Specimen random_convolution(Random random) {
  Index draws = 0;
  const auto pick = [&](const std::vector<Index>& choices) {
    return choices[random.below(draws++, std::ssize(choices))];
  };
  const Index groups = pick({1, 1, 1, 2, 3, 5, 19, 32});
  const std::vector<Index> widths = groups > 5 ? std::vector<Index>{1, 1, 1, 2, 3}
                                               : std::vector<Index>{1, 3, 6, 7, 16, 21, 33, 64};
  const Index kernel = pick({1, 1, 2, 3, 3, 3, 5, 7});
  const Index dilation = pick({1, 1, 1, 2});
  const Index reach = dilation * (kernel - 1);
  const Shape input{pick({1, 2, 3, 5, 7, 16, 17}), groups * pick(widths),
                    reach + pick({1, 4, 10, 19}), reach + pick({1, 5, 13, 19})};
  const Index outputs = groups * pick(widths);
  const Index stride = pick({1, 1, 2, 3});
  const Index pad = pick({0, kernel / 2});
  return convolution(
      input,
      fmt::format("num_output: {} group: {} kernel_size: {} stride: {} pad: {} dilation: {}",
                  outputs, groups, kernel, stride, pad, dilation),
      pick({0, 0, 0, 0, 1}) == 0 ? "Convolution" : "Deconvolution");
}

// Forward and backward, with no values to speak of.
void run_once(const Specimen& specimen, Backend& device) {
  Model model(device);
  Net& net = model.add(PrototxtReader().parse_net(specimen.prototxt()), kTraining);
  model.allocate(1);
  net.forward();
  net.backward();
  device.wait();
}

testing::AssertionResult matches_cpu(const Specimen& specimen, Backend& device,
                                     double tolerance = 1e-4) {
  return within(compare(Trial(specimen, *open_cpu({.optimize = false}), false, 1).run(),
                        Trial(specimen, device, true, 1).run()),
                tolerance);
}

const Specimen kOddWorkspace =
    convolution({16, 64, 19, 19}, "num_output: 64 kernel_size: 3 pad: 1");

class EachGpu : public OnStandIn, public testing::WithParamInterface<int> {};

// The stand-in refuses a misaligned pointer, and a workspace that is short.
TEST_P(EachGpu, PlansFiveHundredShapesAndGetsOnlyAlignedPointers) {
  constexpr int kShapes = 500;
  settings() = {.architecture = GetParam(), .computes = 0};
  const auto device = open_gpu(0, {});
  run_once(kOddWorkspace, *device);
  for (int shape = 0; shape < kShapes; ++shape) {
    const Specimen specimen = random_convolution(Random(shape));
    ASSERT_NO_THROW(run_once(specimen, *device)) << specimen.prototxt();
    ASSERT_EQ(counts().convolutions, 3 * (shape + 2)) << "not one call for each direction:\n"
                                                      << specimen.prototxt();
  }
  EXPECT_EQ(counts().products, 0);
  EXPECT_EQ(counts().loosely_aligned, 0);
  EXPECT_GT(counts().odd_workspaces, 0) << "no workspace needed rounding, so this proves nothing";
}

TEST_P(EachGpu, KeepsToTheStrictestRules) {
  settings() = {.architecture = GetParam(), .computes = 0};
  const auto device =
      open_gpu(0, {.tf32 = false, .deterministic = true, .workspace_bytes = 1 << 20});
  run_once(kOddWorkspace, *device);
  for (int shape = 0; shape < 30; ++shape) run_once(random_convolution(Random(shape)), *device);
  EXPECT_GE(counts().convolutions, 90);
  EXPECT_EQ(counts().tensor_core_convolutions, 0);
  EXPECT_EQ(counts().nondeterministic_convolutions, 0);
  EXPECT_LE(counts().largest_workspace, 1 << 20);
}

TEST_P(EachGpu, ConvolvesInBf16FromSm80) {
  settings() = {.architecture = GetParam(), .computes = 0};
  const auto device = open_gpu(0, {.bf16 = true, .tf32 = false});
  for (int shape = 0; shape < 60; ++shape) run_once(random_convolution(Random(shape)), *device);
  EXPECT_EQ(counts().convolutions, 180);
  EXPECT_EQ(counts().bf16_convolutions, GetParam() >= 80 ? 180 : 0);
  EXPECT_EQ(counts().tensor_core_convolutions > 0, GetParam() >= 80);
  EXPECT_EQ(counts().loosely_aligned, 0);
}

INSTANTIATE_TEST_SUITE_P(Gpu, EachGpu, testing::Values(75, 90, 120),
                         testing::PrintToStringParamName());

TEST_F(GpuConvolution, UsesTf32InBothLibrariesByDefault) {
  settings().computes = 0;
  run_once(kOddWorkspace, *open_gpu(0, {}));
  EXPECT_GT(counts().tensor_core_convolutions, 0);
  run_once(kOddWorkspace, *open_gpu(0, {.tf32 = false, .cudnn = false}));
  EXPECT_GT(counts().products, 0);
  EXPECT_EQ(counts().tf32_products, 0);
  run_once(kOddWorkspace, *open_gpu(0, {.cudnn = false}));
  EXPECT_GT(counts().tf32_products, 0);
}

TEST_F(GpuConvolution, PlansAShapeOnce) {
  settings().computes = 0;
  const auto device = open_gpu(0, {});
  run_once(kOddWorkspace, *device);
  const Index plans = counts().plans;
  run_once(kOddWorkspace, *device);
  EXPECT_EQ(counts().plans, plans);
}

TEST_F(GpuConvolution, AvoidsADeniedEngineOnItsArchitectureAlone) {
  settings().computes = 0;
  run_once(kOddWorkspace, *open_gpu(0, {}));
  const auto engine = static_cast<int>(counts().last_engine);
  run_once(kOddWorkspace, *open_gpu(0, {.denied_engines = {{75, engine}}}));
  EXPECT_EQ(counts().last_engine, engine);
  run_once(kOddWorkspace, *open_gpu(0, {.denied_engines = {{90, engine}}}));
  EXPECT_NE(counts().last_engine, engine);
}

TEST_F(GpuConvolution, AvoidsADeniedEngineForItsKindOfGraphAlone) {
  settings().computes = 0;
  run_once(kOddWorkspace, *open_gpu(0, {}));
  const auto engine = static_cast<int>(counts().last_engine);
  run_once(kOddWorkspace, *open_gpu(0, {.denied_engines = {{90, engine, GraphKind::kForward}}}));
  EXPECT_EQ(counts().last_engine, engine);
  run_once(kOddWorkspace,
           *open_gpu(0, {.denied_engines = {{90, engine, GraphKind::kBackwardData}}}));
  EXPECT_NE(counts().last_engine, engine);
}

TEST_F(GpuConvolution, FusesBiasAndReluOnTensorCoresIfANanGetsThrough) {
  Specimen specimen = convolution({2, 16, 9, 9}, "num_output: 32 kernel_size: 3 engine: CAFFE");
  specimen.layers += "layer { type: 'ReLU' bottom: 'y0' top: 'y0' }";
  specimen.force_backward = false;
  for (const bool bf16 : {false, true}) {
    // Another convolution keeps the first one's output in bf16.
    Specimen net = specimen;
    net.layers += identity_convolution("y0", "z", 32);
    const Arrays expected = Trial(net, *open_cpu({.optimize = false}), false, 1).forward();
    for (const int passes_nan : {1, 0}) {
      settings().relu_passes_nan = passes_nan;
      const auto device = open_gpu(0, {.bf16 = bf16});
      Trial trial(net, *device, true, 1);
      trial.forward();
      counts() = {};
      EXPECT_TRUE(within(compare(expected, trial.forward()), bf16 ? 6e-2 : 1e-4));
      EXPECT_EQ(counts().fused_convolutions, passes_nan);
      EXPECT_GE(counts().tensor_core_convolutions, passes_nan);
      trial.set("x0", std::vector<float>(specimen.inputs[0].shape.count(), NAN));
      EXPECT_TRUE(std::isnan(trial.forward().at("z").values[0]));
    }
  }
}

TEST_F(GpuConvolution, HasRoomToPadResNetsFirstLayerForTheTensorCores) {
  const Convolution first{256,    3,      64,     1,      {224, 224},           {112, 112},
                          {7, 7}, {2, 2}, {3, 3}, {1, 1}, Layout::kChannelsLast};
  for (const Index gibibytes : {4, 80}) {
    settings().capacity = gibibytes << 30;
    const auto device = open_gpu(0, {});
    device->workspace_floats(first, Direction::kBackwardWeights);
    EXPECT_EQ(device->library_plans().at(0).on_tensor_cores, gibibytes == 80);
  }
}

TEST_F(GpuConvolution, SaysWhyItHasNoPlan) {
  const ScratchFolder scratch;
  put_small_job();
  EXPECT_TRUE(mentions(run_lungo_with("preferred_engines=0 fallback_engines=0",
                                      "check --solver=solver.prototxt --gpu=0")
                           .err,
                       {"cuDNN has no plan", "for forward, CUDNN_STATUS_NOT_SUPPORTED"}));
}

// Each image has an odd number of values, so only parts of 4 images are aligned.
const Specimen kSmall = convolution({11, 9, 5, 7}, "num_output: 15 group: 3 kernel_size: 3");

TEST_F(GpuConvolution, TakesTheFallBackListWhenThePreferredIsEmpty) {
  settings().preferred_engines = 0;
  EXPECT_TRUE(matches_cpu(kSmall, *open_gpu(0, {})));
  EXPECT_EQ(counts().convolutions, 6);
  EXPECT_EQ(counts().products, 0);
}

TEST_F(GpuConvolution, SplitsABatchThatHasNoPlan) {
  settings().largest_planned_batch = 5;
  EXPECT_TRUE(matches_cpu(kSmall, *open_gpu(0, {})));
  EXPECT_EQ(counts().convolutions, 6 * 3);  // 4, 4 and 3 images.
  EXPECT_EQ(counts().products, 0);
}

TEST_F(GpuConvolution, EndsAtIm2colWhenNothingHasAPlan) {
  settings().preferred_engines = settings().fallback_engines = 0;
  EXPECT_TRUE(matches_cpu(kSmall, *open_gpu(0, {.workspace_bytes = 8000})));
  EXPECT_EQ(counts().convolutions, 0);
  EXPECT_GT(counts().products, 6);
}

TEST_F(GpuConvolution, HasTheSameWaysOutInBf16) {
  settings().largest_planned_batch = 8;
  EXPECT_TRUE(matches_cpu(kSmall, *open_gpu(0, {.bf16 = true}), 6e-2));
  EXPECT_EQ(counts().bf16_convolutions, 6 * 2);  // 8 and 3 images.

  settings().preferred_engines = settings().fallback_engines = 0;
  counts() = {};
  for (const auto& [name, net] : bf16_cases())
    EXPECT_TRUE(matches_cpu(net, *open_gpu(0, {.bf16 = true}), 6e-2)) << name;
  EXPECT_EQ(counts().convolutions, 0);
}

TEST_F(GpuConvolution, GoesOnWhenAPlannedEngineDeclinesToRun) {
  for (const Index refusals : {1, 1000}) {
    settings() = {.failing_convolutions = refusals, .convolution_status = kNotSupported};
    counts() = {};
    EXPECT_TRUE(matches_cpu(kSmall, *open_gpu(0, {})));
    EXPECT_LT(settings().failing_convolutions, refusals);
    EXPECT_EQ(counts().convolutions, refusals == 1 ? 6 : 0);
  }
}

TEST_F(GpuConvolution, TakesBadParamFromAnEngineAsARefusalToo) {
  settings() = {.failing_convolutions = 1, .convolution_status = 2000};
  EXPECT_TRUE(matches_cpu(kSmall, *open_gpu(0, {})));
  EXPECT_EQ(counts().convolutions, 6);
}

TEST_F(GpuConvolution, SplitsABatchOfMoreThanTwoToTheThirtyOneValues) {
  settings() = {.capacity = Index{80} << 30, .computes = 0};
  const Shape input{13000, 64, 51, 51};
  ASSERT_GT(input.count(), Index{1} << 31);
  run_once(convolution(input, "num_output: 64 kernel_size: 3 pad: 1"), *open_gpu(0, {}));
  EXPECT_GT(counts().convolutions, 3);
  EXPECT_LT(counts().largest_tensor, Index{1} << 31);
  EXPECT_LE(counts().largest_workspace, workspace_bytes_for(settings().capacity));
  EXPECT_EQ(counts().products, 0);
}

}  // namespace
}  // namespace lungo::test

// The CUDA device's errors, and the stand-in's own guards.
#include <cmath>
#include <nlohmann/json.hpp>

#include "device/elementwise.hpp"
#include "device/gpu.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

using GpuFaults = OnStandIn;
using GpuTool = OnStandIn;
using GpuStandIn = OnStandIn;

const std::string kTrain = "train --solver=solver.prototxt --gpu=0 ";

TEST_F(GpuFaults, RunningOutOfMemoryNamesThePurposeTheNeedAndWhatIsFree) {
  settings().capacity = Index{256} << 20;
  const auto device = open_gpu(0, {});
  EXPECT_TRUE(mentions(error_of([&] { device->allocate(Index{128} << 20, "the arena"); }),
                       {"out of memory", "the arena", "512 MiB are needed",
                        "224 MiB of its 256 MiB are free", "batch_size"}));
}

TEST_F(GpuFaults, ALibraryThatIsShortOfMemorySaysSo) {
  const ScratchFolder scratch;
  put_small_job();
  const Outcome starting = run_lungo_with("capacity=50000000 cudnn_start_status=1001", kTrain);
  EXPECT_TRUE(mentions(starting.err, {"out of memory for starting cuDNN", "are free"}));
  const Outcome running = run_lungo_with("failing_convolutions=1 convolution_status=4004", kTrain);
  EXPECT_TRUE(mentions(running.err, {"layer `conv`", "out of memory", "are free"}));
  const Outcome host = run_lungo_with("failing_convolutions=1 convolution_status=4003", kTrain);
  EXPECT_TRUE(mentions(host.err, {"this machine has run out of memory"}));
  for (const Outcome& outcome : {starting, running, host}) {
    EXPECT_EQ(outcome.status, 1);
    EXPECT_EQ(outcome.err.find("CUDNN_STATUS"), std::string::npos) << outcome.err;
  }
}

TEST_F(GpuFaults, OtherFailuresOfCudnnNameTheLayerAndAreNotRetried) {
  const ScratchFolder scratch;
  put_small_job();
  const Outcome outcome = run_lungo_with("failing_convolutions=1 convolution_status=5000", kTrain);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"layer `conv`", "EXECUTION_FAILED", "--cudnn=false"}));
}

TEST_F(GpuFaults, AStickyErrorBlamesNoLayerUnlessItWaitsAfterEach) {
  const ScratchFolder scratch;
  put_small_job();
  const Outcome late = run_lungo_with("faulting_product=5", kTrain);
  EXPECT_EQ(late.status, 1);
  EXPECT_TRUE(
      mentions(late.err, {"error: the GPU has failed", "illegal memory access", "--sync_layers"}));

  // The inner product makes one product forward and two backward.
  const Outcome exact = run_lungo_with("faulting_product=5", kTrain + "--sync_layers");
  EXPECT_EQ(exact.status, 1);
  EXPECT_TRUE(mentions(exact.err, {"layer `scores`: in its backward pass", "net.prototxt:"}));
  EXPECT_EQ(run_shell("ls *.caffemodel").out, "");
}

TEST_F(GpuTool, SaysWhyThereIsNoGpu) {
  const ScratchFolder scratch;
  put_small_job("solver_mode: GPU");
  for (const auto& [gpu, reason] : {std::pair{"driver=0", "no NVIDIA driver"},
                                    {"driver=12020", "too old: it has CUDA 12.2"},
                                    {"cards=0", "offers no GPU"}}) {
    const Outcome asked = run_lungo_with(gpu, kTrain);
    EXPECT_EQ(asked.status, 1);
    EXPECT_TRUE(mentions(asked.err, {reason}));

    const Outcome by_solver = run_lungo_with(gpu, "train --solver=solver.prototxt");
    EXPECT_EQ(by_solver.status, 0);
    EXPECT_EQ(matches(by_solver.err, "(warning): ").size(), 1U);
    EXPECT_TRUE(mentions(by_solver.err, {reason, "solver.prototxt:1", "on the CPU"}));
  }
}

TEST_F(GpuTool, TakesTheGpuThatTheSolverOrTheFlagNames) {
  const ScratchFolder scratch;
  put_small_job("device_id: 1");
  const std::string train = "train --solver=solver.prototxt --set=max_iter=1";
  EXPECT_TRUE(mentions(run_lungo_with("cards=2", train).err, {"on GPU 1 (stand-in GPU)"}));
  EXPECT_TRUE(mentions(run_lungo_with("cards=2", train + " --gpu=0").err, {"on GPU 0"}));
  EXPECT_TRUE(mentions(run_lungo_with("cards=2", train + " --gpu=none").err, {"on the CPU"}));
  EXPECT_TRUE(mentions(run_lungo_with("cards=2", train + ",solver_mode=CPU").err, {"on the CPU"}));
  EXPECT_TRUE(
      mentions(run_lungo_with("cards=1", train).err, {"no GPU 1", "solver.prototxt:1", "1 GPU"}));
}

TEST_F(GpuTool, ShowsTheGpuAndTheLibraries) {
  const auto result = nlohmann::json::parse(
      run_lungo_with("architecture=120 capacity=4000000000", "device_query --json").out);
  EXPECT_EQ(result["cards"][0]["architecture"], 120);
  EXPECT_EQ(result["cards"][0]["total_bytes"], 4000000000);
  EXPECT_TRUE(result["versions"]["cuDNN"].get<std::string>().starts_with("9."));
}

TEST_F(GpuTool, SelftestPassesAndFailsAsTheGpuDoes) {
  const Outcome good = run_lungo_with("", "selftest --gpu=0 --only=Deconvolution");
  EXPECT_EQ(good.status, 0) << good.err;
  EXPECT_TRUE(mentions(good.out, {"Deconvolution", "Products in TF32", "GPU 0"}));
  // A status of 0 makes the stand-in report success for a convolution that it never ran.
  const Outcome bad = run_lungo_with("failing_convolutions=3 convolution_status=0",
                                     "selftest --gpu=0 --only=Deconvolution");
  EXPECT_EQ(bad.status, 1);
  EXPECT_TRUE(mentions(bad.out + bad.err, {"1 FAILED", "check `Deconvolution/"}));
  const Outcome declined = run_lungo_with("failing_convolutions=999 convolution_status=3000",
                                          "selftest --gpu=0 --only=Convolution/plain");
  EXPECT_EQ(declined.status, 1);
  EXPECT_TRUE(mentions(
      declined.err,
      {"cuDNN has no plan", "declined what it had planned, with CUDNN_STATUS_NOT_SUPPORTED",
       "im2col ran instead"}));
}

TEST_F(GpuTool, SelftestChecksEachPlanOfANet) {
  const ScratchFolder scratch;
  put_small_job();
  for (const std::string precision : {"float32", "bf16"}) {
    const std::string selftest = "selftest . --gpu=0 --precision=" + precision;
    const Outcome good = run_lungo_with("", selftest + " --json");
    ASSERT_EQ(good.status, 0) << good.err;
    // Of its one convolution, forward and for the filters, with those that timing may choose.
    EXPECT_GE(nlohmann::json::parse(good.out)["subjects"]["Plans of the net"]["checks"], 8);

    const Outcome bad = run_lungo_with("convolves=0", selftest);
    EXPECT_EQ(bad.status, 1);
    EXPECT_TRUE(mentions(bad.err, {"forward engine ", "backward_weights engine ", "--cudnn_deny"}));
    EXPECT_EQ(bad.err.find("bf16 forward") != std::string::npos, precision == "bf16");
  }
  EXPECT_TRUE(mentions(run_lungo("selftest . --gpu=none").err, {"no plan of cuDNN's", "--gpu=N"}));
}

TEST_F(GpuStandIn, StartsAsNanDefersWorkAndGuardsItsMemory) {
  const auto device = open_gpu(0, {});
  const Memory memory = device->allocate(64, "a test");
  EXPECT_TRUE(std::isnan(device->to_host(memory.get(), 64)[63]));

  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const volatile float* on_gpu = memory.get();
  EXPECT_EXIT(std::exit(*on_gpu == 0), testing::KilledBySignal(SIGSEGV), "");
  EXPECT_EXIT(
      {
        fill(*device, 65, 1, memory.get());
        std::fputs("queued, ", stderr);
        std::exit(mentions(error_of([&] { device->wait(); }), {"the GPU has failed"}) ? 1 : 0);
      },
      testing::ExitedWithCode(1), "queued, .*a stray access");
}

TEST_F(GpuStandIn, RefusesAShortWorkspace) {
  const auto device = open_gpu(0, {});
  const Convolution problem{
      16, 64, 64, 1, {19, 19}, {19, 19}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, Layout::kChannelsLast};
  const Index floats = device->workspace_floats(problem, Direction::kForward);
  const Memory x = device->allocate(problem.input_values(), "x");
  const Memory w = device->allocate(problem.weight_floats(), "w");
  const Memory y = device->allocate(problem.output_values(), "y");
  const Memory workspace = device->allocate(floats + 64, "a workspace");
  settings().computes = 0;
  const auto convolve_with = [&](float* first) {
    return error_of([&] {
      device->convolver(problem).forward(problem, x.get(), w.get(), {}, y.get(), {first, {floats}});
    });
  };
  EXPECT_EQ(convolve_with(workspace.get()), "no error");
  EXPECT_TRUE(mentions(convolve_with(workspace.get() + 3), {"12 bytes past a 256-byte boundary"}));
  EXPECT_EQ(counts().violations, 0) << "Lungo's own check comes first";
  EXPECT_TRUE(mentions(convolve_with(workspace.get() + 128), {"SIZE_INSUFFICIENT"}));
  EXPECT_EQ(std::exchange(counts().violations, 0), 1);
}

// These hold on any machine.
TEST(Devices, ACpuRunLoadsNeitherCudnnNorCublas) {
  const ScratchFolder scratch;
  put_small_job("solver_mode: CPU");
  const Outcome outcome =
      run_shell("LD_DEBUG=files '" + build_path("bin/lungo") + "' train --solver=solver.prototxt");
  EXPECT_TRUE(mentions(outcome.err, {"liblungo.so", "Optimization Done"}));
  EXPECT_TRUE(matches(outcome.err, "(libcudnn|libcublas|liblungo_cuda)").empty());
}

TEST(Devices, SelftestHoldsTheTunedCpuPathToThePlainOne) {
  const Outcome outcome = run_lungo("selftest --json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(nlohmann::json::parse(outcome.out)["subjects"]["Pooling"]["checks"], 5);
}

TEST(Devices, TheFlagGivesTheReasonThatThereIsNoGpu) {
  const std::optional<Diagnostic> obstacle = obstacle_to_gpu();
  const Outcome outcome = run_lungo("device_query --gpu=0");
  EXPECT_EQ(outcome.status, obstacle ? 1 : 0);
  EXPECT_TRUE(
      mentions(obstacle ? outcome.err : outcome.out, {obstacle ? obstacle->message : "GPU 0"}));
  for (const char* flag : {"--gpu=first", "--workspace_limit=lots", "--cudnn_deny=58",
                           "--cudnn_deny=90:sideways:58", "--cudnn_deny=58 --cudnn_deny=90:7"}) {
    EXPECT_EQ(run_lungo(std::string("selftest ") + flag).status, 2) << flag;
  }
}

}  // namespace
}  // namespace lungo::test

// Recomputation and micro-batches of batches leave results as they were, and the planner picks
// among them.
#include "runtime/memory_fit.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/machine_memory.hpp"
#include "base/units.hpp"
#include "device/gpu.hpp"
#include "eval/scoring.hpp"
#include "runtime/weight_transfer.hpp"
#include "support/detectors.hpp"
#include "support/json.hpp"
#include "support/nets.hpp"
#include "support/training.hpp"
#include "train/solver.hpp"

namespace lungo::test {
namespace {

// solver.prototxt, with plans of the test's choice.
struct Planned {
  Planned(const std::string& settings, Index most_rows, Index arena_floats = Net::kAnySize)
      : reader(settings), solver(reader.read_solver("solver.prototxt"), reader, *device, {}) {
    for (int net = 0; net < solver.model().size(); ++net)
      solver.model().net(net).replan(most_rows, arena_floats);
    if (std::filesystem::exists("start.caffemodel"))
      load_weights(solver.model(), {"start.caffemodel"});
    solver.allocate(1);
  }

  // The loss and the gradients of the second step, which needs the first to have gone right.
  std::vector<double> second_step() {
    solver.compute_gradients();
    solver.update();
    solver.compute_gradients();
    const Weights& weights = solver.model().weights();
    std::vector<float> values = device->to_host(weights.gradients(), weights.trained_floats());
    values.push_back(solver.losses().mean());
    return {values.begin(), values.end()};
  }

  std::vector<float> statistics() {
    const Tensor all = solver.model().weights().statistics();
    return device->to_host(all.data, all.count());
  }

  std::unique_ptr<Backend> device = open_test_device();
  PrototxtReader reader;
  Solver solver;
};

class MemoryPlans : public testing::Test {
 protected:
  static void remove_batch_norm() {
    std::string net = contents("net.prototxt");
    put("net.prototxt", net.replace(net.find("BatchNorm"), 9, "TanH"));
  }

  static void start_from_a_step() {
    train("--set=max_iter=1,base_lr=0");
    std::filesystem::rename("run_iter_1.caffemodel", "start.caffemodel");
  }

  ScratchFolder scratch;
};

TEST_F(MemoryPlans, RecomputationChangesNoBitAndUpdatesStatisticsOnce) {
  for (const std::string& net :
       {std::string(), tiny_ssd(), tiny_yolo(), tiny_anchor_free(), tiny_mask_rcnn()}) {
    net.empty() ? put_small_job() : put_detector_job(net);
    if (net.empty()) {  // So that Dropout's output is worth dropping.
      std::string deeper = contents("net.prototxt");
      deeper.replace(deeper.rfind("\"conv\""), 6, "\"deep\"");
      put("net.prototxt", deeper.insert(deeper.find("layer { name: \"${head}"), R"(
        block { type: "Unit"
          layer { name: "${name}" type: "AbsVal" bottom: "${bottom}" top: "${name}" }
          layer { name: "${name}/drop" type: "Dropout" bottom: "${name}" top: "${top}"
                  dropout_param { dropout_ratio: 0.02 } } }
        layer { name: "unit" type: "Unit" bottom: "conv" top: "deep" repeat: 30 })"));
    }
    Planned usual("", 0);
    Planned smallest("", 0, 0);
    EXPECT_LE(smallest.solver.model().arena_floats(), usual.solver.model().arena_floats());
    if (net.empty()) {
      EXPECT_LT(smallest.solver.model().arena_floats(), usual.solver.model().arena_floats());
    }
    EXPECT_EQ(smallest.second_step(), usual.second_step()) << net;
    EXPECT_EQ(smallest.statistics(), usual.statistics());
  }
}

// With a weighted sum, and heads that have rules of their own.
std::string tiny_scaled_yolo() {
  const std::string net = tiny_yolo();
  return net.substr(0, net.rfind("layer {")) + R"(
    layer { name: "sum" type: "DarknetShortcut" bottom: ["fine", "f"] top: "sum"
            shortcut_param { weights: PER_CHANNEL normalization: SOFTMAX } }
    layer { name: "units" type: "Sigmoid" bottom: "sum" top: "units" }
    layer { name: "loss" type: "YoloLoss" bottom: ["coarse", "units", "label"] top: "loss"
            yolo_param { classes: 2 anchor: [10, 10, 13, 18, 28, 28] box_loss: CIOU ignore_thresh: 0.2
              head { mask: [0, 1, 2] stride: 32 focal_loss: true max_delta: 0.05 }
              head { mask: [0, 1, 2] stride: 16 new_coords: true objectness_smooth: true } } })";
}

TEST_F(MemoryPlans, PiecesGiveTheGradientsOfTheWholeBatch) {
  for (const std::string& net : {std::string(), tiny_ssd(), tiny_yolo(), tiny_scaled_yolo(),
                                 tiny_anchor_free(), tiny_mask_rcnn()}) {
    std::filesystem::remove("start.caffemodel");
    net.empty() ? put_small_job() : put_detector_job(net, 2);
    net.empty() ? remove_batch_norm() : start_from_a_step();
    const std::string settings =
        net.empty() ? "batch=5,iter_size=2" : "batch=5,base_lr=1e-4,frozen_norm=true";
    const std::vector<double> whole = Planned(settings, 0).second_step();
    for (const Index rows : {1, 2})
      EXPECT_LT(relative_difference(Planned(settings, rows, 0).second_step(), whole), 1e-4)
          << rows << net;
  }
}

TEST_F(MemoryPlans, SplitBatchNormCountsEachPieceOnce) {
  put_small_job();
  Planned run("split_batch_norm=true", 2);
  run.solver.compute_gradients();
  EXPECT_FLOAT_EQ(collect_weights(run.solver.model()).layers.at(2).blobs.at(2).values.at(0),
                  1 + 0.999F);
}

TEST_F(MemoryPlans, PiecesOfATestGiveItsScores) {
  for (const std::string& net : {std::string(), tiny_ssd(), tiny_yolo()}) {
    std::filesystem::remove("start.caffemodel");
    net.empty() ? put_small_job() : put_detector_job(net);
    start_from_a_step();
    const auto scores_with = [](Index rows) {
      Planned run("test_iter=3,test_batch=5", rows);
      std::vector<double> values;
      const auto scores =
          score_batches(run.solver.model().net(1), 3, {}, [](Index) { return true; });
      for (const Score& score : scores.value()) {
        values.push_back(score.values.at(0));
        for (const ClassResult& one : score.breakdown.value_or(Breakdown{}).classes)
          values.insert(values.end(),
                        {static_cast<double>(one.objects), static_cast<double>(one.detections)});
      }
      return values;
    };
    EXPECT_TRUE(all_near(scores_with(2), scores_with(0), 1e-5)) << net;
  }
}

// Sixteen maps of 8 MiB, which cost little to compute, and whose layers keep them for backward.
void put_deep_job(const std::string& more_layers = "") {
  put("net.prototxt", R"(
    layer { name: "data" type: "DummyData" top: "x" top: "y" dummy_data_param {
      shape { dim: [32, 16, 64, 64] } data_filler { type: "uniform" }
      shape { dim: [32, 16, 1, 1] } data_filler { type: "uniform" } } }
    layer { name: "scale" type: "Scale" bottom: "x" top: "x" })" +
                          more_layers + R"(
    layer { name: "map${index}" type: "AbsVal" bottom: "x" top: "x" repeat: 16 }
    layer { name: "pool" type: "Pooling" bottom: "x" top: "x" pooling_param { pool: AVE global_pooling: true } }
    layer { name: "loss" type: "EuclideanLoss" bottom: "x" bottom: "y" top: "loss" })");
  put("solver.prototxt",
      "net: 'net.prototxt' base_lr: 0.1 lr_policy: 'fixed' max_iter: 1 random_seed: 1 "
      "snapshot_prefix: 'run'");
}

Outcome check(const std::string& flags) {
  return run_lungo(on_test_device("check", "--solver=solver.prototxt " + flags));
}

Index bytes_needed() {
  return Json::parse(check("--json").out)["memory_bytes"];
}

std::string limit_of(Index bytes) {
  return fmt::format(" --memory_limit={} ", bytes);
}

TEST_F(MemoryPlans, RecomputeFirstThenSplitAndThenRefuse) {
  put_deep_job();
  const Index needed = bytes_needed();
  EXPECT_EQ(check(limit_of(needed + 8 * kMebibyte)).err.find("Fitted"), std::string::npos);
  const std::string recomputed = check(limit_of(needed - 40 * kMebibyte)).err;
  EXPECT_TRUE(mentions(recomputed, {"Fitted ", "recomputing", "% longer"}));
  EXPECT_EQ(recomputed.find("pieces"), std::string::npos);
  EXPECT_TRUE(mentions(check(limit_of(needed - 124 * kMebibyte)).err,
                       {"batches of 32 in micro-batches of"}));

  const Outcome refused = try_training("--memory_limit=1MiB");
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(mentions(refused.err, {"not enough memory", "no smaller batch would fit",
                                     "activations and workspaces"}));
  EXPECT_EQ(refused.err.find("Solving"), std::string::npos);
  const std::string least = matches(refused.err, R"(would work is (\w+))").at(0);
  EXPECT_EQ(check("--memory_limit=" + least).status, 0);
  EXPECT_EQ(check(limit_of((std::stoi(least) - 9) * kMebibyte)).status, 1);
  for (const std::string size : {"plenty", "2048", "0"})
    EXPECT_EQ(check("--memory_limit=" + size).status, 2) << size;
  EXPECT_EQ(check("--memory_limit=2Gi").status, 0);
}

TEST_F(MemoryPlans, SplitBatchNormOnlyIfAllowed) {
  put_deep_job("layer { name: 'norm' type: 'BatchNorm' bottom: 'x' top: 'x' }");
  const std::string limit = limit_of(bytes_needed() - 130 * kMebibyte);
  const Outcome refused = check(limit);
  EXPECT_EQ(refused.status, 1);
  EXPECT_TRUE(
      mentions(refused.err, {"the largest batch that would fit is", "because of layer `norm`",
                             "`split_batch_norm: true`", "Of that, most goes to"}));
  EXPECT_TRUE(mentions(check(limit + "--set=split_batch_norm=true").err,
                       {"Fitted", "in micro-batches of"}));
}

TEST_F(MemoryPlans, AResumedRunKeepsItsPiecesWhereTheyFit) {
  put_deep_job();
  const char* parts = R"(in micro-batches of (\d+))";
  const std::vector<std::string> first =
      matches(train(limit_of(bytes_needed() - 124 * kMebibyte) + "--set=max_iter=0"), parts);
  ASSERT_EQ(first.size(), 1);
  EXPECT_EQ(matches(train("--snapshot=auto --set=max_iter=0"), parts), first);
  const std::string least =
      matches(check("--memory_limit=1MiB").err, R"(would work is (\w+))").at(0);
  EXPECT_TRUE(mentions(train("--snapshot=auto --set=max_iter=0 --memory_limit=" + least),
                       {"memory plan does not suit this run"}));
}

TEST_F(MemoryPlans, CheckPlansForAGpuThatIsNotThere) {
  const auto plan_for = [](const std::string& size) {
    return run_lungo(
        fmt::format("check --solver='{}' --set=synthetic=true,batch=32 --card_memory={}",
                    source_path("models/resnet18/solver.prototxt"), size));
  };
  const Outcome small = plan_for("1050MiB");
  EXPECT_EQ(small.status, 0);
  EXPECT_TRUE(mentions(small.err, {"limiting workspaces to 16 MiB", "recomputing"}));
  EXPECT_TRUE(mentions(plan_for("700MiB").err, {"error: not enough memory", "a GPU of 700 MiB"}));
}

// An H100, with 132 multiprocessors, lost up to 654 MiB beyond what Lungo allocated on it.
TEST_F(MemoryPlans, TheAllowanceForCudaCoversWhatAnH100Took) {
  EXPECT_GE(cuda_context_bytes(132) + kCudaKernelsBytes, Index{654} << 20);
  const MemoryRoom imagined = imagine_gpu(Index{80} << 30, {})->memory_room();
  EXPECT_GE(imagined.held + imagined.for_libraries, Index{654} << 20);
}

TEST_F(MemoryPlans, NoLayerOfTheZooButBatchNormNeedsItsWholeBatch) {
  const auto device = imagine_gpu(Index{1} << 40, {});
  for (const auto& folder : std::filesystem::directory_iterator(source_path("models"))) {
    if (!std::filesystem::exists(folder.path() / "solver.prototxt")) continue;
    PrototxtReader reader("synthetic=true");
    const Solver solver(reader.read_solver(folder.path() / "solver.prototxt"), reader, *device, {});
    for (const int net : {0, 1}) {
      for (const Node& node : solver.model().net(net).graph().nodes) {
        EXPECT_TRUE(node.declaration.samples_apart || node.name == "data/rows" ||
                    (net == 0 && node.type.starts_with("BatchNorm")))
            << folder.path() << ": " << node.name;
      }
    }
  }
}

TEST(MachineMemory, IsTheLeastOfTheMachinesAndEachCgroups) {
  const ScratchFolder scratch;
  put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 4000 kB\n");
  EXPECT_EQ(available_bytes("."), 4000 * 1024);
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  put("sys/fs/cgroup/job/memory.max", "1000000\n");
  put("sys/fs/cgroup/job/memory.current", "700000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 400000\nactive_file 100000\ninactive_file 200000\n");
  EXPECT_EQ(available_bytes("."), 600000);
  put("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  put("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "500000\n");
  put("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "100000\n");
  EXPECT_EQ(available_bytes("."), 400000);
}

}  // namespace
}  // namespace lungo::test

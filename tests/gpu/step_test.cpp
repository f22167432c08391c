// What a training step asks of a GPU.
#include <fmt/core.h>

#include <filesystem>

#include "base/units.hpp"
#include "data/fixtures.hpp"
#include "device/gpu.hpp"
#include "scaffold/zoo_models.hpp"
#include "support/detectors.hpp"
#include "support/shapes.hpp"
#include "support/stand_in.hpp"
#include "support/training.hpp"
#include "train/solver.hpp"

namespace lungo::test {
namespace {

// The second step times the plans, and the next three find what can be replayed.
constexpr int kStepsToSettle = 5;

struct Job {
  Job(const std::string& file, const std::string& settings, std::unique_ptr<Backend> opened)
      : device(std::move(opened)),
        reader(settings),
        solver(reader.read_solver(file), reader, *device, {}) {
    solver.allocate(1);
  }

  /// What the last of them asks for.
  stand_in::Counts take_steps(int steps) {
    for (int step = 0; step < steps; ++step) {
      EXPECT_EQ(std::exchange(stand_in_gpu()->counts, {}).violations, 0);
      solver.compute_gradients();
      solver.update();
    }
    return stand_in_gpu()->counts;
  }

  std::vector<double> weights() {
    const Weights& all = solver.model().weights();
    const std::vector<float> values = device->to_host(all.values(), all.floats());
    return {values.begin(), values.end()};
  }

  std::unique_ptr<Backend> device;
  PrototxtReader reader;
  Solver solver;
};

class GpuStep : public OnStandIn {
 protected:
  static Job resnet50(bool bf16) {
    write_datums("train_lmdb", {raw_datum(noise(224, 224, 3, 1), 0)});
    write_datums("test_lmdb", {raw_datum(noise(224, 224, 3, 2), 1)});
    return {source_path("models/resnet50/solver.prototxt"), "batch=16,test_batch=16",
            open_gpu(0, {.bf16 = bf16})};
  }

  ScratchFolder scratch_;
  const std::string manual_ = contents(source_path("docs/internals/gpu-path.md"));
};

TEST_F(GpuStep, OfResNet50IsAsTheManualSays) {
  settings().computes = 0;
  const stand_in::Counts plain = resnet50(false).take_steps(kStepsToSettle + 1);
  const stand_in::Counts bf16 = resnet50(true).take_steps(kStepsToSettle + 1);
  EXPECT_LE(plain.kernels, 300);
  for (const stand_in::Counts& step : {plain, bf16}) {
    EXPECT_EQ(step.convolutions, 3 * 53 - 1);  // The images need no gradient.
    EXPECT_LT(step.uploaded_bytes, 1.001 * 16 * 3 * 224 * 224);
  }
  using stand_in::Counts;
  for (const auto& [what, count] : {std::pair{"Lungo's kernels", &Counts::kernels},
                                    {"cuDNN convolutions", &Counts::convolutions},
                                    {"cuBLAS products", &Counts::products},
                                    {"Fills", &Counts::fills},
                                    {"Copies to the GPU", &Counts::uploads},
                                    {"Copies within the GPU", &Counts::device_copies},
                                    {"Calls that launch all of those", &Counts::launches},
                                    {"Copies to the host", &Counts::downloads},
                                    {"Waits", &Counts::waits},
                                    {"Allocations", &Counts::allocations}}) {
    const std::string row = fmt::format("| {} | {} | {} |", what, plain.*count, bf16.*count);
    EXPECT_NE(manual_.find(row), std::string::npos) << row;
  }
}

// Each node that is not a library's reads its inputs and writes its outputs once in each direction.
// A BatchNorm cannot start on either before it has sums over the whole, so it reads them twice.
Index least_traffic(const Model& model) {
  const Graph& graph = model.net().graph();
  const auto bytes = [&](ValueId id) {
    return graph.values[id].shape.count() * bytes_of(graph.values[id].type);
  };
  // The update reads and writes weights and history, and it and the guard read the gradients.
  Index total = 6 * model.weights().trained_floats() * kFloatBytes;
  std::set<ValueId> used;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs)
      total += used.insert(input).second ? 0 : bytes(input);  // Gradients meet.
    if (node.declaration.flops > 0) continue;
    for (const ValueId id : node.inputs) total += 2 * bytes(id);
    for (const ValueId id : node.outputs) total += 2 * bytes(id);
    if (!node.declaration.normalizes) continue;
    // Its input once more forward and twice backward, its output's gradient once more, and after a
    // sum its output.
    total += (node.tuning.epilogue.adds ? 5 : 4) * bytes(node.inputs[0]);
  }
  return total;
}

TEST_F(GpuStep, OfResNet50MovesLittleMoreThanItMust) {
  Job job = resnet50(false);
  job.device->wait();
  settings().convolves = 0;
  job.take_steps(1);
  job.device->wait();
  const auto moved = static_cast<double>(counts().kernel_bytes);
  const auto least = static_cast<double>(least_traffic(job.solver.model()));
  EXPECT_GT(moved, least);
  EXPECT_LT(moved, 1.2 * least);
  const std::string figures = fmt::format(
      "{:.2f} GB, {:.2f} times the least, and {:.0f}% of it 16 bytes at a time", moved / 1e9,
      moved / least, 100 * static_cast<double>(counts().kernel_bytes_in_packets) / moved);
  EXPECT_NE(manual_.find(figures), std::string::npos) << figures;
}

TEST_F(GpuStep, OfEveryDetectorOfTheZooLeavesTheHostOut) {
  put_shapes("db", 8, 96, 96);
  settings().computes = 0;
  int detectors = 0;
  for (const scaffold::ZooModel& model : scaffold::zoo_models()) {
    const std::string folder = std::filesystem::path(model.folder).filename();
    const bool detects =
        folder.starts_with("ssd") || folder.starts_with("yolo") || folder.starts_with("mask");
    // The scales of a family have the same layers.
    if (!detects ||
        (model.name != folder && !model.name.ends_with("n") && !model.name.ends_with("n-seg")))
      continue;
    std::string settings = "train_data=db,test_data=db,classes=2,batch=2,test_batch=1";
    for (const auto& [name, value] : model.variables)
      settings += fmt::format(",{}={}", name, value);
    Job job(model.folder + "/solver.prototxt", settings, open_gpu(0, {}));
    const Graph& graph = job.solver.model().net().graph();
    const bool size_varies = graph.values[graph.nodes[0].outputs[0]].depends_on_data;
    job.take_steps(2);
    // A call that differs for the first time, as the count of objects may, costs two steps.
    Index fewest_launches = counts().launches;
    for (int step = 3; step <= kStepsToSettle + 4; ++step) {
      const stand_in::Counts asked = job.take_steps(1);
      fewest_launches = std::min(fewest_launches, asked.launches);
      EXPECT_EQ(asked.downloads + asked.waits, 0) << model.name;
      EXPECT_TRUE(size_varies || asked.allocations == 0) << model.name;
      EXPECT_EQ(asked.uploads, 1) << model.name;
    }
    if (!size_varies) {
      EXPECT_LT(fewest_launches, (counts().kernels + counts().convolutions) / 4) << model.name;
    }
    ++detectors;
  }
  EXPECT_GE(detectors, 18);
}

// Its RoIs are padded on a GPU, and not on the CPU.
TEST_F(GpuStep, OfEachKindOfDetectorIsTheCpus) {
  for (const std::string& net : {tiny_ssd(), tiny_yolo(), tiny_anchor_free(), tiny_mask_rcnn()}) {
    put_detector_job(net);
    const auto change_on = [](std::unique_ptr<Backend> device) {
      Job job("solver.prototxt", "", std::move(device));
      std::vector<double> change = job.weights();
      job.take_steps(1);
      std::ranges::transform(job.weights(), change, change.begin(), std::minus());
      return change;
    };
    EXPECT_LT(relative_difference(change_on(open_gpu(0, {})), change_on(open_cpu({}))), 1e-3)
        << net;
  }
}

// Seeds, rates and the number of objects change from step to step.
TEST_F(GpuStep, ReplayedAsGraphsGivesTheSameBits) {
  const auto expect_the_same = [](const std::string& more) {
    constexpr int kSteps = 9;
    const std::string flags = "lr_policy=exp,gamma=0.9" + more;
    Job eager("solver.prototxt", flags, open_gpu(0, {.cuda_graphs = false}));
    const stand_in::Counts one_by_one = eager.take_steps(kSteps);
    for (const int captures : {1, 0}) {
      settings().captures = captures;
      Job job("solver.prototxt", flags, open_gpu(0, {}));
      const stand_in::Counts last = job.take_steps(kSteps);
      EXPECT_EQ(last.kernels, one_by_one.kernels);
      EXPECT_EQ(last.launches < one_by_one.launches, captures == 1);
      EXPECT_EQ(last.graphs_made, 0);
      EXPECT_TRUE(all_near(job.weights(), eager.weights(), 0));
    }
  };
  put_small_job();
  expect_the_same(",iter_size=2");
  put_detector_job(tiny_ssd(), 7);
  expect_the_same(",mirror=true");
}

TEST_F(GpuStep, TimesItsPlansOnceUnlessItIsToRepeat) {
  put_small_job();
  Job steady("solver.prototxt", "", open_gpu(0, {.deterministic = true}));
  EXPECT_EQ(steady.take_steps(2).timings, 0);

  Job job("solver.prototxt", "", open_gpu(0, {}));
  EXPECT_EQ(job.take_steps(1).timings, 0);
  EXPECT_EQ(job.take_steps(1).timings, 8);
  EXPECT_TRUE(all_near(job.weights(), steady.weights(), 0)) << "a timed run has left its result";

  // On the stand-in the highest number is the fastest, and the filters' gradient comes last.
  const stand_in::Counts later = job.take_steps(1);
  std::vector<double> engines;
  for (const LibraryPlan& plan : job.device->library_plans())
    std::ranges::copy(numbers(plan.engine, R"(backward_weights engine (\d+))"),
                      std::back_inserter(engines));
  ASSERT_NE(std::ranges::max(engines), engines[0]) << "this shape proves nothing";
  EXPECT_EQ(later.last_engine, std::ranges::max(engines));
  EXPECT_EQ(later.timings, 0);
}

TEST_F(GpuStep, TimesItsPlansUnderALimitOfMemoryToo) {
  settings().computes = 0;
  const auto device = open_gpu(0, {});
  PrototxtReader reader("synthetic=true,batch=16,size=64");
  Solver solver(reader.read_solver(source_path("models/resnet18/solver.prototxt")), reader, *device,
                {});
  const Index whole = solver.fit_memory(std::nullopt).total();
  ASSERT_LT(solver.fit_memory(whole - 4 * kMebibyte).total(), whole);
  solver.allocate(1);
  for (int step = 0; step < 2; ++step) {
    solver.compute_gradients();
    solver.update();
  }
  EXPECT_GT(counts().timings, 0);
}

}  // namespace
}  // namespace lungo::test

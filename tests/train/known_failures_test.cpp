// The five failures of docs/troubleshooting.md, at sizes that a test can afford.
#include <fmt/core.h>

#include "base/units.hpp"
#include "data/fixtures.hpp"
#include "support/detectors.hpp"
#include "support/json.hpp"
#include "support/stand_in.hpp"
#include "support/workers.hpp"
#include "train/solver.hpp"

namespace lungo::test {
namespace {

class KnownFailures : public testing::Test {
 protected:
  static std::string zoo(const std::string& model) {
    return fmt::format("--solver='{}' ", source_path("models/" + model + "/solver.prototxt"));
  }

  static Index planned_bytes(const std::string& flags) {
    return json_of(on_test_device("check", flags))["memory_bytes"];
  }

  // On the stand-in, the GPU has only that much. On the CPU, the peak is measured.
  static Outcome run_within(Index bytes, const std::string& verb, const std::string& flags) {
    Outcome outcome = run_shell(
        fmt::format("STAND_IN_CARD=capacity={0} /usr/bin/time -o peak -f %M '{1}' {2}",
                    bytes + 64 * kMebibyte, build_path("bin/lungo"), on_test_device(verb, flags)) +
        fmt::format(" --memory_limit={}", bytes));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
#ifndef __SANITIZE_ADDRESS__
    if (stand_in_gpu() == nullptr) {
      EXPECT_LE(std::stoll(contents("peak")) * 1024, bytes);
    }
#endif
    return outcome;
  }

  ScratchFolder scratch;
};

TEST_F(KnownFailures, MaskRcnnTrainsTheSameOnTwoOrFourWorkers) {
  LUNGO_NEEDS_WORKERS();
  put_detector_job(tiny_mask_rcnn());
  const auto updates_with = [](int workers) {
    train_with(workers, fmt::format("--set=sync_batch_norm=true,base_lr=1e-6,max_iter=2,batch={}",
                                    4 / workers));
    return values_of(read_state("run_iter_2.solverstate").history);
  };
  const std::vector<double> alone = updates_with(1);
  for (const int workers : {2, 4})
    EXPECT_LT(relative_difference(updates_with(workers), alone), 1e-4);
}

TEST_F(KnownFailures, MaskRcnnFitsItsLimitAndATestFirstAddsNothing) {
  put_detector_job(tiny_mask_rcnn());
  const std::string flags = fmt::format("--solver=solver.prototxt --set=batch=1,size={}",
                                        stand_in_gpu() != nullptr ? 64 : 640);
  const std::string with_test = flags + ",test_iter=1,test_interval=1";
  const auto arena_of = [](const std::string& settings) {
    return matches(run_lungo(on_test_device("check", settings)).out,
                   "activations and workspaces +(.*)");
  };
  EXPECT_EQ(arena_of(with_test).at(0), arena_of(flags).at(0));
  const Outcome outcome = run_within(planned_bytes(with_test) + 4 * kMebibyte, "train", with_test);
  EXPECT_TRUE(mentions(outcome.err, {"Iteration 0, Testing", "Optimization Done"}));

  EXPECT_LE(planned_bytes(zoo("mask_rcnn_r50_fpn") +
                          "--set=synthetic=true,size=544,batch=1 --memory_limit=1500MiB"),
            1500 * kMebibyte);
}

TEST_F(KnownFailures, AValidationBatchOf13000RunsInMicroBatchesWithTheSameResult) {
  std::vector<Datum> datums(97);
  for (int i = 0; i < std::ssize(datums); ++i) datums[i] = raw_datum(noise(5, 5, 1, i), i % 3);
  write_datums("db", datums);
  put("net.prototxt", R"(
    var { batch: 13000 }
    layer { name: "data" type: "Data" top: "data" top: "label" transform_param { scale: 0.01 }
            data_param { source: "db" backend: LMDB batch_size: "${batch}" } }
    layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
            convolution_param { num_output: 64 kernel_size: 1 weight_filler { type: "xavier" } } }
    layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool" pooling_param { pool: AVE global_pooling: true } }
    layer { name: "accuracy" type: "Accuracy" bottom: "pool" bottom: "label" top: "accuracy" }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "pool" bottom: "label" top: "loss" })");
  put("solver.prototxt",
      "net: 'net.prototxt' base_lr: 0.5 lr_policy: 'fixed' max_iter: 9 random_seed: 1");
  train("--set=batch=9");
  const std::string flags = "--model=net.prototxt --weights=solver_iter_9.caffemodel";
  const Json whole = json_of(on_test_device("test", flags + " --iterations=1"))["outputs"];
  const Outcome in_pieces =
      run_within(planned_bytes(flags) - 60 * kMebibyte, "test", flags + " --iterations=1 --json");
  EXPECT_TRUE(mentions(in_pieces.err, {"batches of 13000 in micro-batches of"}));
  for (const char* output : {"accuracy", "loss"}) {
    EXPECT_GT(whole[output], 0);
    EXPECT_NEAR(Json::parse(in_pieces.out)["outputs"][output], whole[output], 1e-5);
  }
}

TEST_F(KnownFailures, SsdOnInceptionWithAdamRunsAtEveryBatchSizeUpTo64) {
  put_detector_job(R"(
    import: "blocks/ssd.prototxt"  import: "blocks/inception.prototxt"
    var { classes: 2  size: 5 }
    layer { name: "data" type: "AnnotatedData" top: ["data", "label"]
            data_param { source: "db" batch_size: "${batch}" }
            transform_param { std_value: 255 resize_param { height: 5 width: 5 } } }
    layer { name: "i" type: "Inception" bottom: "data" with { c1: 3 r3: 1 c3: 5 r5: 1 c5: 1 pool: 2 } }
    layer { name: "f" type: "MaxPool" bottom: "i/output" top: "f" }
    layer { name: "f" type: "SsdHead" with { priors: 4 small: 35 large: 60 } }
    layer { name: "mbox" type: "SsdOutputs"
            bottom: ["f_mbox_loc_flat", "f_mbox_conf_flat", "f_mbox_priorbox", "label"] })");
  const auto device = open_test_device();
  if (stand_in_gpu() != nullptr) stand_in_gpu()->counts = {};
  for (int batch = 1; batch <= 64; ++batch) {
    PrototxtReader reader(fmt::format("type=Adam,batch={}", batch));
    Solver solver(reader.read_solver("solver.prototxt"), reader, *device, {});
    solver.allocate();
    solver.compute_gradients();
    solver.update();
    EXPECT_GT(solver.losses().mean(), 0) << batch;
    EXPECT_FALSE(solver.guard().skipped_from(0, 1)[0]) << batch;
  }
  if (const stand_in::Controls* gpu = stand_in_gpu()) {
    EXPECT_GT(gpu->counts.odd_workspaces, 0) << "the cause of the failure has not come up";
    EXPECT_EQ(gpu->counts.loosely_aligned + gpu->counts.violations, 0);
  }
}

TEST_F(KnownFailures, Yolov3FitsFourGigabytesAtBatch8AndSmallBatchesStayFinite) {
  const std::string flags = zoo("yolov3") + "--set=synthetic=true,batch=8 ";
  const Index limit = stand_in_gpu() != nullptr ? 3'000'000'000 : 2048 * kMebibyte;
  EXPECT_LE(planned_bytes(fmt::format("{} --threads=2 --memory_limit={}", flags, limit)), limit);
  EXPECT_EQ(run_lungo("check " + flags + "--card_memory=4GB").status, 0);

  put_detector_job(tiny_yolo(), 9);
  for (const int batch : {1, 2, 4}) {
    EXPECT_TRUE(mentions(train(fmt::format("--set=type=AdamW,max_iter=40,batch={}", batch)),
                         {"Ran 40 steps and skipped none"}));
  }
}

}  // namespace
}  // namespace lungo::test

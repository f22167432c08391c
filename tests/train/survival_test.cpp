// Steps that are not finite, damaged snapshots, full disks and kills.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <thread>

#include "data/fixtures.hpp"
#include "support/detectors.hpp"
#include "support/endless_run.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

class Survival : public testing::Test {
 protected:
  Survival() { put_small_job("momentum: 0.9 random_seed: 1 "); }

  // Forty records, read in order, so step i has the records from 4i on.
  static void put_records_with_nan(const std::vector<int>& bad) {
    std::vector<Datum> datums;
    for (int record = 0; record < 40; ++record) {
      const Image image = noise(8, 8, 3, record);
      datums.push_back({{3, 8, 8}, {}, {image.pixels.begin(), image.pixels.end()}, record % 3});
    }
    for (const int record : bad) datums[record].floats[3 * 8 + 3] = NAN;
    write_datums("db", datums);
    std::string net = contents("net.prototxt");
    if (const auto at = net.find("shuffle: true"); at != std::string::npos)
      put("net.prototxt", net.replace(at, 13, ""));
  }

  static std::vector<double> state_at(int iteration) {
    std::vector<double> values = weights_in(fmt::format("run_iter_{}.caffemodel", iteration));
    const StoredState state = read_state(fmt::format("run_iter_{}.solverstate", iteration));
    for (const double value : values_of(state.history)) values.push_back(value);
    return values;
  }

  static std::string states() { return run_shell("ls -v *.solverstate | xargs").out; }

  static void flip_a_bit(const std::string& path, std::size_t at) {
    std::string bytes = contents(path);
    bytes.at(at) ^= 1;
    put(path, bytes);
  }

  ScratchFolder scratch;
};

TEST_F(Survival, ABadRecordCostsItsStepAndChangesNothing) {
  put_records_with_nan({9});
  const Outcome outcome = try_training("--json --set=max_iter=5,snapshot=1,average_loss=3");
  EXPECT_TRUE(mentions(outcome.err,
                       {"iteration 2 is skipped: layer `data`: its top `data` is not finite",
                        "net.prototxt:3", "comes from record 9", "Ran 5 steps and skipped 1;"}));
  EXPECT_EQ(Json::parse(outcome.out)["skipped_steps"], 1);
  EXPECT_TRUE(Json::parse(outcome.out)["loss"].is_number());
  EXPECT_FALSE(fs::exists("run_iter_3.solverstate")) << "no snapshot follows a skipped step";
  const std::vector<double> before = state_at(2);
  const std::vector<double> last = state_at(5);
  EXPECT_NE(state_at(4), before);
  train("--set=max_iter=3");
  EXPECT_EQ(state_at(3), before);

  train("--set=max_iter=5,display=0");  // A GPU then finds out later.
  EXPECT_EQ(state_at(5), last);
}

TEST_F(Survival, AGradientThatIsNotFiniteBehindAFiniteLossIsNamed) {
  put("net.prototxt", contents("net.prototxt") + R"(
    layer { name: "nought" type: "Power" bottom: "scores" top: "nought" power_param { scale: 1e-30 } }
    layer { name: "tiny" type: "Power" bottom: "nought" top: "tiny" power_param { power: 2 } }
    layer { name: "root" type: "Power" bottom: "tiny" top: "root" loss_weight: 1 power_param { power: 0.5 } })");
  const Outcome outcome = try_training("--set=max_iter=2");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"error: training has stopped after 2 skipped steps",
                                     "layer `root`: the gradient of its bottom `tiny`"}));
  EXPECT_EQ(states(), "\n");
}

TEST_F(Survival, SeveralSkipsInARowEndTheRunWithItsLastGoodState) {
  put_records_with_nan({});
  train("--set=snapshot=2,max_iter=7");
  const std::vector<double> good = state_at(2);
  const std::vector<double> unbroken = state_at(7);
  run_shell("rm run_iter_*");

  put_records_with_nan({8, 12, 16});
  const Outcome outcome = try_training("--set=skip_limit=3,display=0,max_iter=7");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"3 skipped steps in a row, from iteration 2",
                                     "lower `base_lr`", "--snapshot=run_iter_2.solverstate"}));
  EXPECT_EQ(state_at(2), good);
  put_records_with_nan({});
  train("--snapshot=auto --set=max_iter=7");
  EXPECT_EQ(state_at(7), unbroken);
}

TEST_F(Survival, NoRetryAndNoEarlyEndMakesADivergedRunASuccess) {
  put_records_with_nan({8, 12, 16, 20, 24, 28, 32, 36});
  for (const std::string end : {"10", "10", "10", "4"}) {
    EXPECT_EQ(try_training("--snapshot=auto --set=snapshot=1,keep_last=2,max_iter=" + end).status,
              1);
    EXPECT_EQ(states(), "run_iter_1.solverstate run_iter_2.solverstate\n");
  }
  EXPECT_TRUE(mentions(try_training("--set=max_iter=4").err,
                       {"2 snapshots of an earlier run", "stopped after 2 skipped"}));
  EXPECT_TRUE(mentions(try_training("--snapshot=latest").err, {"`--snapshot=auto`"}));
}

TEST_F(Survival, ADetectorAtFarTooHighARateSavesOnlyFiniteValues) {
  put_detector_job(tiny_ssd());
  const Outcome outcome = try_training("--set=base_lr=1e9,max_iter=90,weight_decay=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(
      mentions(outcome.err, {"5 skipped steps in a row", "layer `", "record ", "warmup_iter"}));
  const int saved = std::stoi(matches(outcome.err, R"(--snapshot=run_iter_(\d+))").at(0));
  EXPECT_TRUE(std::ranges::all_of(state_at(saved), [](double x) { return std::isfinite(x); }));
}

TEST_F(Survival, AutoStartsAfreshAndThenTakesTheNewestWholeSnapshot) {
  train("--set=max_iter=1,snapshot_prefix=start");
  const std::string command = "--snapshot=auto --set=snapshot=2 --weights=start_iter_1.caffemodel";
  EXPECT_TRUE(mentions(train(command), {"starting afresh"}));
  const std::vector<double> unbroken = state_at(12);
  flip_a_bit("run_iter_12.caffemodel", 400);
  flip_a_bit("run_iter_10.solverstate", 100);
  fs::resize_file("run_iter_8.solverstate", 50);
  fs::remove("run_iter_6.caffemodel");
  put("run_iter_14.caffemodel.1.partial", "");
  put("run_other_iter_99.solverstate", "");
  EXPECT_TRUE(mentions(try_training("--snapshot=run_iter_12.solverstate").err,
                       {"error: `run_iter_12.caffemodel` is damaged"}));

  const std::string log = train(command);
  EXPECT_TRUE(mentions(log, {"`run_iter_10.solverstate` is damaged", "Resuming from run_iter_4"}));
  EXPECT_EQ(matches(log, R"(passes over `run_iter_(\d+))"), (Strings{"12", "10", "8", "6"}));
  EXPECT_EQ(state_at(12), unbroken);
  EXPECT_FALSE(fs::exists("run_iter_14.caffemodel.1.partial"));
}

TEST_F(Survival, ADamagedAverageIsPassedOverToo) {
  train("--set=snapshot=6,average_decay=0.5");
  fs::resize_file("run_iter_12.average.caffemodel", 90);
  EXPECT_TRUE(mentions(train("--snapshot=auto --set=average_decay=0.5"),
                       {"average.caffemodel` is damaged", "Resuming from run_iter_6"}));
}

TEST_F(Survival, NoRestartReplacesAnEarlierRunsBestWeights) {
  for (int run = 0; run < 3; ++run) train("--set=keep_best=loss,test_iter=3");
  EXPECT_EQ(run_shell("LC_ALL=C ls best* | xargs").out,
            "best.caffemodel best.earlier.caffemodel best.earlier2.caffemodel\n");
}

TEST_F(Survival, AutoRefusesAnotherNetAndWarnsOfAChangedOne) {
  train();
  const Outcome other = try_training("--snapshot=auto --set=classes=4,max_iter=13");
  EXPECT_EQ(other.status, 1);
  EXPECT_TRUE(mentions(other.err, {"`run_iter_12.solverstate` is a snapshot of another net",
                                   "snapshot has `scores` (InnerProduct, 3x80 and 3)",
                                   "net has `scores` (InnerProduct, 4x80 and 4)"}));
  std::string net = contents("net.prototxt");
  put("net.prototxt", net.replace(net.find("\"ReLU\""), 6, "\"TanH\""));
  EXPECT_TRUE(mentions(train("--snapshot=run_iter_12.solverstate"),
                       {"warning: the net has changed", "`relu` (TanH)"}));
}

TEST_F(Survival, KeepLastRemovesOnlyThisRunsOlderSnapshots) {
  train("--set=max_iter=20");
  put("run_iter_1.caffemodel", "weights that someone has put here");
  train("--set=snapshot=2,keep_last=2,average_decay=0.5");
  EXPECT_EQ(states(),
            "run.earlier_iter_20.solverstate run_iter_10.solverstate run_iter_12.solverstate\n");
  EXPECT_EQ(run_shell("ls *.caffemodel | wc -l").out, "6\n");
}

// Nothing learns at a learning rate of 0, and each test sees the same records.
TEST_F(Survival, EarlyStopEndsARunThatNoLongerImproves) {
  const std::string flags =
      "--json --snapshot=auto --set=base_lr=0,test_batch=11,test_iter=1,test_interval=2,"
      "max_iter=99,keep_best=constant,early_stop=3";
  put("net.prototxt", contents("net.prototxt") +
                          "layer { name: 'c' type: 'DummyData' top: 'constant' dummy_data_param { "
                          "shape { dim: 1 } } }");
  for (int run = 0; run < 2; ++run) {
    const Outcome outcome = try_training(flags);
    EXPECT_TRUE(mentions(outcome.err, {"constant has not improved since iteration 2"}));
    EXPECT_TRUE(mentions(outcome.out, {R"("iteration":8,"finished":true)"}));
  }
  EXPECT_TRUE(
      mentions(try_training("--set=early_stop=3").err, {"no score to watch", "`keep_best`"}));
}

TEST_F(Survival, AFailedWriteCostsOneSnapshotAndNoEarlierOne) {
  const Outcome outcome = run_shell(fmt::format(
      R"(sh -c 'mkdir run_iter_8.solverstate.$$.partial && exec "$0" "$@"' '{}' {})",
      build_path("bin/lungo"),
      on_test_device("train",
                     "--solver=solver.prototxt --set=snapshot=4,max_iter=10,keep_last=1,"
                     "snapshot_after_train=false")));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"warning: cannot write `run_iter_8.solverstate`",
                                     "training goes on", "Iteration 9, lr"}));
  EXPECT_FALSE(fs::exists("run_iter_8.caffemodel"));
  EXPECT_TRUE(mentions(train("--snapshot=auto"), {"Resuming from run_iter_4"}));
}

// Decoding such an image takes far longer than this net's step.
TEST_F(Survival, TheLogSaysWhenTheDataIsSlow) {
  write_datums("db", {encoded(encode_png(noise(900, 900, 3)))});
  const std::string log = train("--gpu=none --set=max_iter=7,display=6");
  EXPECT_EQ(numbers(log, R"((\d+)% of that time went in waiting for data)").size(), 1) << log;
  EXPECT_GE(numbers(log, R"(skipped none; (\d+)% of the time)").at(0), 5);
}

TEST_F(Survival, TheLogCountsTheObjectsThatAugmentationDrops) {
  std::string net = tiny_ssd();
  net.insert(net.find("data_param"), R"(annotated_data_param { batch_sampler {
      sampler { min_scale: 0.1 max_scale: 0.1 } max_sample: 1 max_trials: 1 } } )");
  put_detector_job(net);
  const std::vector<double> dropped =
      numbers(train("--set=max_iter=3"), R"(Augmentation dropped (\d+))");
  ASSERT_EQ(dropped.size(), 1);
  EXPECT_GE(dropped[0], 12);
  EXPECT_LE(dropped[0], 24);
}

// LUNGO_KILLS asks for more of them.
TEST_F(Survival, KillsAtRandomMomentsChangeNoBit) {
  const char* asked = std::getenv("LUNGO_KILLS");
  const int kills = asked != nullptr ? std::stoi(asked) : 5;
  std::string net = tiny_ssd();
  net.replace(0, net.find("import"), "");
  put_detector_job("layer { name: 'data' type: 'SsdPictures' top: 'data' top: 'label' }" + net +
                   "var { train_data: 'db' test_data: 'db' batch: 2 test_batch: 6 }");
  const std::string flags =
      "--snapshot=auto --set=type=Adam,base_lr=0.001,snapshot=3,keep_last=2,display=1,"
      "test_iter=2,test_interval=7,average_decay=0.9,keep_best=detection_eval ";
  int last = 0;
  for (int round = 0; round < kills; ++round) {
    EndlessRun run(flags);
    if (round % 5 != 4) run.await(round % 5 == 0 ? "Snapshotting to" : "Solving");
    std::this_thread::sleep_for(std::chrono::microseconds(Random(round).below(0, 30'000)));
    ASSERT_EQ(run.end_by(SIGKILL), SIGKILL) << contents("log");
    EXPECT_EQ(contents("log").find("passes over"), std::string::npos) << contents("log");
    for (const double shown : numbers(contents("log"), R"(Iteration (\d+), lr)"))
      last = std::max(last, static_cast<int>(shown));
  }
  const std::string to_the_end = fmt::format("{}--set=max_iter={}", flags, last + 4);
  train(to_the_end);
  const std::vector<double> resumed = state_at(last + 4);
  const std::vector<double> best = weights_in("best.caffemodel");
  run_shell("rm run_iter_* best*");
  train(to_the_end);
  EXPECT_EQ(state_at(last + 4), resumed);
  EXPECT_TRUE(weights_in("best.caffemodel") == best);
}

}  // namespace
}  // namespace lungo::test

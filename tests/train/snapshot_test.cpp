// Snapshots, the signals that ask for them, and runs that resume from them.
#include <sys/stat.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "support/endless_run.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

class Snapshots : public testing::Test {
 protected:
  Snapshots() { put_small_job("momentum: 0.9 average_loss: 5 test_iter: 2 test_interval: 3"); }

  static std::string stem(int iteration) { return "run_iter_" + std::to_string(iteration); }

  // The bytes of a snapshot, but for its run's identity. It is removed, for a later run to write.
  static std::string take(int iteration) {
    const std::string id = peek_run(stem(iteration) + ".solverstate")->id;
    std::string bytes;
    for (const char* extension : {".caffemodel", ".solverstate"}) {
      bytes += contents(stem(iteration) + extension);
      fs::remove(stem(iteration) + extension);
    }
    return bytes.erase(bytes.find(id), id.size());
  }

  static std::string seed_in(const std::string& log) {
    return matches(log, R"(with seed (\d+))").at(0);
  }

  // Resumes from `iteration`, and compares that with a run from the start with the same seed.
  static void expect_seamless(int iteration, const std::string& seed, const std::string& flags) {
    const int end = iteration + 5;
    const std::string both = flags + " --set=max_iter=" + std::to_string(end);
    const std::string resumed_log = train(both + " --snapshot=" + stem(iteration) + ".solverstate");
    const std::string resumed = take(end);
    const std::string unbroken_log = train(both + " --set=random_seed=" + seed);
    EXPECT_TRUE(resumed == take(end));

    const char* figures = R"(((loss|lr|accuracy) = \S+))";
    const std::size_t from = unbroken_log.find("] Iteration " + std::to_string(iteration));
    EXPECT_EQ(matches(resumed_log, figures), matches(unbroken_log.substr(from), figures));
  }

  ScratchFolder scratch;
};

TEST_F(Snapshots, ResumeBitForBitInTheMiddleOfAnEpoch) {
  for (const char* flags : {"--set=lr_policy=multistep,gamma=0.5,stepvalue=4,stepvalue=9",
                            "--set=type=Adam,iter_size=2,clip_gradients=1,warmup_iter=9",
                            "--set=type=AdaDelta --optimize=false --threads=1"}) {
    SCOPED_TRACE(flags);
    const std::string all = std::string(flags) + " --set=snapshot=7";
    expect_seamless(7, seed_in(train(all)), all);
  }
}

TEST_F(Snapshots, DifferWithTheSeed) {
  const auto weights_after = [](const char* flags) {
    train(flags);
    return weights_in("run_iter_12.caffemodel");
  };
  const std::vector<double> unseeded = weights_after("");
  EXPECT_NE(weights_after(""), unseeded);
  const std::vector<double> seeded = weights_after("--set=random_seed=0");
  EXPECT_EQ(weights_after("--set=random_seed=0,test_interval=0,display=0"), seeded);
  EXPECT_NE(weights_after("--set=random_seed=1"), seeded);
}

TEST_F(Snapshots, FollowAStopSignalAndResumeBitForBit) {
  for (const int signal : {SIGINT, SIGTERM}) {
    EndlessRun run;
    run.await("Iteration 4, lr");
    const int iteration = run.stop(signal);
    expect_seamless(iteration, seed_in(contents("log")), "");
  }
}

TEST_F(Snapshots, RepeatEveryTestThatASignalCutShort) {
  put_small_job("var { long: 1 } test_iter: [1, '${long}'] test_interval: 2");
  EndlessRun run("--set=long=2000000000,test_initialization=false");
  run.await("Testing net (#1)");
  ASSERT_EQ(run.stop(SIGINT), 2);
  expect_seamless(2, seed_in(contents("log")), "--set=test_initialization=false");
}

TEST_F(Snapshots, FollowAStopSignalInTheFinalTestWhichIsThenNotFinished) {
  EndlessRun run(
      "--set=max_iter=2,test_interval=0,test_iter=2000000000,snapshot_after_train=false");
  run.await("Testing net");
  EXPECT_EQ(run.stop(SIGINT), 2);
  EXPECT_TRUE(fs::exists(stem(2) + ".solverstate"));
}

TEST_F(Snapshots, FollowAStopSignalAfterTheLogsReaderHasGone) {
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  EndlessRun run("", "pipe");
  ASSERT_EQ(run_shell("grep -q 'Iteration 4, lr' pipe").status, 0);
  EXPECT_EQ(run.end_by(SIGINT), 0);
  EXPECT_EQ(run_shell("ls *.solverstate").status, 0);
}

TEST_F(Snapshots, AreGivenUpOnlyForASecondSignalThatComesLater) {
  EndlessRun run("--set=test_iter=2000000000");
  // The snapshot stalls, since nothing reads the file that it is written to.
  ASSERT_EQ(
      mkfifo((stem(0) + ".caffemodel." + std::to_string(run.process()) + ".partial").c_str(), 0600),
      0);
  run.await("Testing net");
  run.send(SIGTERM);
  run.send(SIGINT);
  run.await("Stopping after this step");
  run.await("Snapshotting");
  std::this_thread::sleep_for(1100ms);
  const int status = run.end_by(SIGINT);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) << status;
  EXPECT_TRUE(fs::is_empty("result"));
}

TEST_F(Snapshots, FollowAHangupWhileTheRunGoesOn) {
  EndlessRun run;
  run.await("Iteration 1, lr");
  run.send(SIGHUP);
  run.await(".solverstate");
  run.await(", lr = ");
  const int last = run.stop(SIGTERM);
  const Strings saved = matches(contents("log"), R"(run_iter_(\d+)\.solverstate)");
  ASSERT_EQ(saved.size(), 2);
  EXPECT_LT(std::stoi(saved[0]), last);
  expect_seamless(std::stoi(saved[0]), seed_in(contents("log")), "");
}

TEST_F(Snapshots, TakeTheSignalsEffectsFromFlags) {
  EndlessRun run("--sigint_effect=snapshot --sighup_effect=stop");
  run.await("Iteration 1, lr");
  run.send(SIGINT);
  run.await(".solverstate");
  run.await(", lr = ");
  EXPECT_TRUE(fs::exists(stem(run.stop(SIGHUP)) + ".solverstate"));
}

TEST_F(Snapshots, AppearWhereAndWhenTheSolverSays) {
  const auto saved_by = [](const std::string& settings) {
    train("--set=" + settings);
    return run_shell("find . -name '*_iter_*' -print -delete | sort | xargs").out;
  };
  EXPECT_EQ(saved_by("snapshot_prefix=new/folder/"),
            "./new/folder/solver_iter_12.caffemodel ./new/folder/solver_iter_12.solverstate\n");
  EXPECT_EQ(saved_by("snapshot_prefix=new"),
            "./new/solver_iter_12.caffemodel ./new/solver_iter_12.solverstate\n");
  EXPECT_EQ(saved_by("snapshot=7,snapshot_after_train=false"),
            "./run_iter_7.caffemodel ./run_iter_7.solverstate\n");
  EXPECT_EQ(saved_by("snapshot_after_train=false"), "\n");
}

TEST_F(Snapshots, ResumeAfterThePairIsMoved) {
  train("--set=snapshot=5,snapshot_prefix=old/run");
  fs::rename("old", "moved");
  train("--snapshot=moved/run_iter_5.solverstate");
  EXPECT_EQ(weights_in("run_iter_12.caffemodel"), weights_in("moved/run_iter_12.caffemodel"));
  EXPECT_TRUE(mentions(train("--snapshot=run_iter_12.solverstate"), {"Nothing is left to train"}));
}

TEST_F(Snapshots, HoldTheLatestChangeIfAsked) {
  train("--set=snapshot=11,snapshot_diff=true");
  const StoredWeights before = read_weights("run_iter_11.caffemodel");
  const StoredWeights after = read_weights("run_iter_12.caffemodel");
  const StoredBlob& filters = after.layers.at(1).blobs.at(0);
  const std::vector<double> change(filters.diff.begin(), filters.diff.end());
  std::vector<double> expected = values_of({before.layers.at(1).blobs.at(0)});
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] -= filters.values[i];
  EXPECT_TRUE(all_near(change, expected, 1e-7));
  // In SGD, the history is the latest change too.
  EXPECT_TRUE(
      all_near(change, values_of({read_state("run_iter_12.solverstate").history[0]}), 1e-7));

  train();
  EXPECT_TRUE(read_weights("run_iter_12.caffemodel").layers.at(1).blobs.at(0).diff.empty());
}

TEST_F(Snapshots, ThatFailEndOnlyAFinishedRun) {
  fs::create_directory("run_iter_5.caffemodel");
  EXPECT_TRUE(mentions(train("--set=snapshot=5"),
                       {"warning: cannot write `run_iter_5.caffemodel`", "Optimization Done."}));
  EXPECT_EQ(run_shell("ls -d run_iter_5* *10.solverstate | xargs").out,
            "run_iter_10.solverstate run_iter_5.caffemodel\n");

  const Outcome last = try_training("--set=snapshot=5,max_iter=5");
  EXPECT_EQ(last.status, 1);
  EXPECT_TRUE(mentions(last.err, {"error: cannot write `run_iter_5.caffemodel`"}));
}

TEST(Ema, FollowsTheWeightsIsTestedAndSurvivesAResume) {
  const ScratchFolder scratch;
  put_small_job("average_decay: 0.25 keep_best: 'loss'");
  const std::string flags =
      "--set=snapshot=1,test_iter=1,test_interval=12,test_initialization=false ";
  train(flags);
  const std::vector<double> ema = weights_in("run_iter_12.average.caffemodel");
  std::vector<double> expected = weights_in("run_iter_11.average.caffemodel");
  const std::vector<double> own = weights_in("run_iter_12.caffemodel");
  for (std::size_t i = 0; i < own.size(); ++i) expected[i] = 0.25 * expected[i] + 0.75 * own[i];
  EXPECT_TRUE(all_near(ema, expected, 1e-5));
  EXPECT_FALSE(all_near(ema, own, 1e-5));
  EXPECT_EQ(weights_in("best.caffemodel"), ema);

  put("run_iter_12.average.caffemodel", "");
  train(flags + "--snapshot=run_iter_9.solverstate");
  EXPECT_EQ(weights_in("run_iter_12.average.caffemodel"), ema);
  EXPECT_EQ(weights_in("run_iter_12.caffemodel"), own);
}

}  // namespace
}  // namespace lungo::test

// Several workers train what one would, and end together when one fails.
#include "support/workers.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "data/fixtures.hpp"
#include "support/detectors.hpp"
#include "support/endless_run.hpp"
#include "support/json.hpp"
#include "support/stand_in.hpp"

namespace lungo::test {
namespace {

class Workers : public testing::Test {
 protected:
  void SetUp() override {
    LUNGO_NEEDS_WORKERS();
    put_small_job("momentum: 0.9 random_seed: 1");
  }

  // With momentum, the history after one step is that step's update.
  static void expect_the_same_first_update(const std::string& flags) {
    std::vector<double> update;
    std::vector<double> weights;
    for (const int workers : {1, 2, 3, 4}) {
      train_with(workers, fmt::format("--set=max_iter=1,batch={} {}", 12 / workers, flags));
      const std::vector<double> made = values_of(read_state("run_iter_1.solverstate").history);
      if (workers == 1) update = made, weights = weights_in("run_iter_1.caffemodel");
      EXPECT_LT(relative_difference(made, update), 1e-4) << workers << " workers";
      EXPECT_LT(relative_difference(weights_in("run_iter_1.caffemodel"), weights), 1e-5);
    }
  }

  // Of the workers, which are the children of the process that was started.
  static pid_t last_worker_of(const EndlessRun& run) {
    const std::string children =
        contents(fmt::format("/proc/{0}/task/{0}/children", run.process()));
    return std::stoi(matches(children, R"((\d+))").back());
  }

  ScratchFolder scratch;
};

TEST_F(Workers, MakeTheSameFirstUpdateOfAClassifier) {
  expect_the_same_first_update("--set=sync_batch_norm=true");
}

// Two images have objects, so at least two of four workers have none.
TEST_F(Workers, MakeTheSameFirstUpdateOfSsd) {
  put_detector_job(tiny_ssd(), 2);
  expect_the_same_first_update("--set=sync_batch_norm=true,mirror=true");
}

TEST_F(Workers, MakeTheSameFirstUpdateOfYolo) {
  put_detector_job(tiny_yolo(), 2);
  expect_the_same_first_update("--set=sync_batch_norm=true,mirror=true");
}

TEST_F(Workers, MakeTheSameFirstUpdateOfMaskRcnnWithFrozenStatistics) {
  put_detector_job(tiny_mask_rcnn(), 2);
  train("--set=snapshot_prefix=start,base_lr=0");
  expect_the_same_first_update("--set=frozen_norm=true --weights=start_iter_1.caffemodel");
}

TEST_F(Workers, MakeTheSameFirstUpdateOfLossesThatAreNoMeans) {
  put("net.prototxt", contents("net.prototxt") + R"(
    layer { name: "each" type: "TanH" bottom: "scores" top: "each" loss_weight: 0.1 }
    layer { name: "mean" type: "Reduction" bottom: "each" top: "mean" reduction_param { operation: MEAN } }
    layer { name: "twice" type: "Power" bottom: "mean" top: "twice" loss_weight: 1 power_param { scale: 2 } }
    layer { name: "free" type: "Parameter" top: "free" parameter_param { shape { dim: 2 } } }
    layer { name: "cost" type: "Exp" bottom: "free" top: "cost" loss_weight: 1 }
    layer { name: "more" type: "Power" bottom: "loss" top: "more" loss_weight: 3 })");
  expect_the_same_first_update("--set=sync_batch_norm=true");
}

TEST_F(Workers, RepeatCaffesRunForAllItsSteps) {
  LUNGO_NEEDS_SHARED();
  copy_shared("corpus/stored");
  const std::string net = contents("tiny.prototxt");
  const std::string batch = "batch_size: 4";
  for (const int workers : {2, 4}) {
    put("tiny.prototxt", std::string(net).replace(net.find(batch), batch.size(),
                                                  fmt::format("batch_size: {}", 4 / workers)));
    const std::string log =
        train_with(workers, fmt::format("--set=test_iter={} ", 5 * workers) +
                                "--solver=sgd/solver.prototxt --set=snapshot_prefix=ours "
                                "--weights=sgd/tiny_iter_0.caffemodel");
    EXPECT_TRUE(all_near(weights_in("ours_iter_20.caffemodel"),
                         weights_in("sgd/tiny_iter_20.caffemodel"), 1e-5));
    for (const char* figure : {R"(iters\), loss = (\S+))", R"(Test net output #\d+: \w+ = (\S+))"})
      EXPECT_TRUE(all_near(numbers(log, figure), numbers(contents("sgd/train.log"), figure), 2e-5));
  }
}

TEST_F(Workers, SumGradientsThatFillSeveralBuckets) {
  put("net.prototxt", R"(
    var { batch: 4 }
    layer { name: "data" type: "Data" top: "data" top: "label" transform_param { scale: 0.01 }
            data_param { source: "db" backend: LMDB batch_size: "${batch}" } }
    layer { name: "fc${index}" type: "InnerProduct" bottom: "data" top: "fc" repeat: 3
            inner_product_param { num_output: 1100 weight_filler { type: "xavier" } } }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" })");
  train("--set=max_iter=1,batch=2,iter_size=2,snapshot_prefix=alone");
  train_with(2, "--set=max_iter=1,batch=1,iter_size=2");
  EXPECT_LT(relative_difference(values_of(read_state("run_iter_1.solverstate").history),
                                values_of(read_state("alone_iter_1.solverstate").history)),
            1e-4);
}

TEST_F(Workers, ScoreEachTestRecordOnce) {
  for (const std::string& net : {tiny_ssd(), tiny_yolo()}) {
    put_detector_job(net);
    train("--set=max_iter=6,snapshot_prefix=start");
    const std::string flags =
        "--json --weights=start_iter_6.caffemodel --set=max_iter=0,test_batch=5,test_iter=3";
    const Json alone = Json::parse(try_training(flags).out)["evaluations"]["detection_eval"];
    EXPECT_EQ(alone["classes"][0]["objects"], 12);
    EXPECT_GT(alone["classes"][0]["detections"], 0);
    for (const int workers : {2, 4})
      EXPECT_EQ(Json::parse(try_training_with(workers, flags).out)["evaluations"]["detection_eval"],
                alone);
  }
}

TEST_F(Workers, LogOnceAndResumeAsAnotherNumber) {
  const std::string flags =
      "--set=sync_batch_norm=true,test_iter=3,test_interval=2,snapshot=3,max_iter=6,";
  const std::string alone = train(flags + "batch=6,snapshot_prefix=alone");
  const std::string first = train_with(2, flags + "batch=3,max_iter=3");
  EXPECT_EQ(matches(first, "(Iteration 2, lr|Snapshotting to|Optimization Done)").size(), 3);
  const std::string second = train_with(3, flags + "batch=2 --snapshot=auto");
  EXPECT_TRUE(mentions(second, {"Resuming from run_iter_3.solverstate", "first of 3 workers"}));
  EXPECT_TRUE(
      all_near(weights_in("run_iter_6.caffemodel"), weights_in("alone_iter_6.caffemodel"), 1e-4));
  const char* last_test = R"(Iteration 6, Testing[^(]*\(#0\)[^(]* loss = (\S+))";
  EXPECT_TRUE(all_near(numbers(second, last_test), numbers(alone, last_test), 1e-4));
}

TEST_F(Workers, AverageTheirOwnStatistics) {
  const auto mean_after = [](int workers) {
    train_with(workers, fmt::format("--set=max_iter=1,batch={}", 8 / workers));
    return values_of({read_weights("run_iter_1.caffemodel").layers.at(2).blobs.at(0)});
  };
  EXPECT_TRUE(all_near(mean_after(2), mean_after(1), 1e-5));
}

TEST_F(Workers, SkipTogetherAndNameTheRecordOfAnother) {
  std::vector<Datum> datums(8, {.shape = {3, 8, 8}, .floats = std::vector<float>(192, 100)});
  datums[7].floats.assign(192, NAN);
  write_datums("db", datums);
  const std::string log = train_with(4, "--set=batch=1,max_iter=4");
  EXPECT_EQ(matches(log, R"(is skipped: layer `data`[^]*?comes from record (\d+))"),
            (std::vector<std::string>{"7", "7"}));
  const Outcome stopped =
      try_training_with(2, "--set=batch=2,skip_limit=1,random_seed=2,max_iter=9");
  EXPECT_NE(stopped.status, 0);
  EXPECT_EQ(matches(stopped.err, "(error: training has stopped)").size(), 1);
}

TEST_F(Workers, ReportAFaultOnceWhoeverHasIt) {
  const Outcome all = try_training_with(2, "--set=lr_policy=none");
  EXPECT_NE(all.status, 0);
  EXPECT_EQ(matches(all.err, "(error): ").size(), 1) << all.err;

  std::vector<Datum> datums(4, raw_datum(noise(8, 8, 3, 0), 0));
  datums[3] = raw_datum(noise(4, 4, 3, 0), 0);
  write_datums("db", datums);
  std::string net = contents("net.prototxt");
  put("net.prototxt", net.replace(net.find("shuffle: true"), 13, ""));
  const Outcome one = try_training_with(2, "--set=batch=1");
  EXPECT_NE(one.status, 0);
  EXPECT_TRUE(mentions(one.err, {"record 3", "in worker 1", "--snapshot=run_iter_1.solverstate"}));
}

TEST_F(Workers, EndWhenOneHangsOrDiesAndNameIt) {
  const Start start = start_of(2);
  for (const int signal : {SIGSTOP, SIGKILL}) {
    EndlessRun run(start.flags + "--worker_timeout=3 --set=snapshot=2,keep_last=1", "log",
                   start.launcher);
    run.await("Iteration 3, lr");
    const pid_t victim = last_worker_of(run);
    kill(victim, signal);
    EXPECT_NE(run.await_end(), 0);
    const bool mpirun_reports = signal == SIGKILL && stand_in_gpu() == nullptr;
    EXPECT_TRUE(
        mentions(contents("log"),
                 {mpirun_reports ? "rank 1" : fmt::format("worker 1 (process {}", victim)}));
    EXPECT_TRUE(mentions(train("--snapshot=auto --set=max_iter=0"), {"Resuming from"}));
  }
}

TEST_F(Workers, EndWhenNcclFailsOrStallsAndSaveNothingOfThatStep) {
  if (stand_in_gpu() == nullptr) GTEST_SKIP() << "this test needs the stand-in GPU";
  const auto train_despite = [](const std::string& fault, int timeout) {
    return run_shell(
        fmt::format("STAND_IN_CARD='cards=2 {}=9' '{}' train --solver=solver.prototxt --gpu=0,1 "
                    "--worker_timeout={}",
                    fault, build_path("bin/lungo"), timeout));
  };
  const Outcome failed = train_despite("failing_sum", 600);
  EXPECT_NE(failed.status, 0);
  EXPECT_TRUE(mentions(failed.err, {"NCCL has failed", "network error"}));
  const Outcome stalled = train_despite("stalled_sum", 2);
  EXPECT_NE(stalled.status, 0);
  EXPECT_TRUE(mentions(stalled.err, {" 2 s", "--worker_timeout"}));
  EXPECT_EQ(run_shell("ls *.caffemodel").out, "");
}

TEST_F(Workers, AllStopForASignalToOne) {
  const Start start = start_of(2);
  EndlessRun run(start.flags, "log", start.launcher);
  run.await("Iteration 3, lr");
  kill(last_worker_of(run), SIGTERM);
  EXPECT_EQ(run.await_end(), 0);
  EXPECT_TRUE(mentions(contents("log"), {"Snapshotting", "Optimization stopped early."}));
}

TEST_F(Workers, MustAgreeOnWhatTheyTrain) {
  if (!has_mpi()) GTEST_SKIP() << "this test needs Open MPI";
  const std::string tool =
      fmt::format("'{}' train --solver=solver.prototxt --gpu=none", build_path("bin/lungo"));
  const Outcome outcome =
      run_shell(fmt::format("{0} -n 1 {1} : -n 1 {1} --set=batch=2", mpirun(), tool));
  EXPECT_NE(outcome.status, 0);
  EXPECT_TRUE(mentions(outcome.err, {"worker 1 differs from worker 0 in a batch size"}));
}

// One step, with the variables that a launcher would set.
Outcome train_as_task(const std::string& variables) {
  put_small_job();
  return run_shell(fmt::format(
      "env ASAN_OPTIONS=detect_leaks=0 OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 "
      "OMPI_MCA_btl=self {} '{}' train --solver=solver.prototxt --gpu=none --set=max_iter=1",
      variables, build_path("bin/lungo")));
}

TEST(Launchers, ThatCannotBeJoinedAreRefused) {
  for (const char* variables :
       {"PMI_SIZE=2 PMI_RANK=0", "PMI_ID=0 MPI_LOCALNRANKS=2", "PMIX_RANK=1",
        "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0",
        "SLURM_STEP_ID=3 SLURM_NTASKS=2 SLURM_PROCID=0", "SLURM_PROCID=1",
        "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_PTY_PORT=1"}) {
    const ScratchFolder scratch;
    const Outcome outcome = train_as_task(variables);
    EXPECT_EQ(outcome.status, 1) << variables;
    EXPECT_TRUE(mentions(outcome.err, {"launcher has started"})) << variables;
    EXPECT_FALSE(std::filesystem::exists("run_iter_1.caffemodel")) << variables;
  }
}

TEST(Launchers, LeaveOneTaskToTrain) {
  for (const char* variables :
       {"PMI_SIZE=1 PMI_RANK=0 SLURM_STEP_NUM_TASKS=4", "SLURM_NTASKS=4 SLURM_PROCID=0",
        "SLURM_NTASKS=4 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0",
        "SLURM_NTASKS=4 SLURM_STEP_ID=4294967290 SLURM_PROCID=0",
        "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_PTY_PORT=1"}) {
    const ScratchFolder scratch;
    const Outcome outcome = train_as_task(variables);
    EXPECT_EQ(outcome.status, 0) << variables << outcome.err;
  }
}

using GpuWorkers = OnStandIn;

TEST_F(GpuWorkers, TakeAllGpusAndFailOnAMismatchedCollective) {
  const ScratchFolder scratch;
  put_small_job();
  const std::string train = "train --solver=solver.prototxt --set=max_iter=2 --gpu=";
  const Outcome all = run_lungo_with("cards=3", train + "all");
  EXPECT_EQ(all.status, 0);
  EXPECT_TRUE(mentions(all.err, {"first of 3 workers, which take 12 records"}));

  const Outcome mismatched = run_lungo_with("cards=2 miscounted_sum=4", train + "0,1");
  EXPECT_EQ(mismatched.status, 1);
  EXPECT_TRUE(mentions(mismatched.err, {"same collective calls", "NCCL has failed"}));
  EXPECT_TRUE(mentions(run_lungo_with("cards=2", train + "0,2").err, {"no GPU 2", "in worker 1"}));
  EXPECT_EQ(run_lungo_with("cards=2", train + "1,1").status, 2);
}

}  // namespace
}  // namespace lungo::test

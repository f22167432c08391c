// A run's identity, its lock, and what it keeps of earlier runs.
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "runs/colours.hpp"
#include "support/endless_run.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKeepsBest =
    "test_iter: 3 test_interval: 4 snapshot: 4 keep_best: 'loss' test_initialization: false\n";

class RunFolder : public testing::Test {
 protected:
  RunFolder() { put_small_job(kKeepsBest); }

 private:
  ScratchFolder scratch_;
};

TEST_F(RunFolder, ASecondRunSetsTheFirstAsideWholeAndSaysWhere) {
  train("--set=random_seed=1,max_iter=16");
  const std::vector<double> unbroken = weights_in("run_iter_16.caffemodel");
  const std::string best = contents("best.caffemodel");
  const std::string log = contents("run.logs/log.jsonl");

  EXPECT_TRUE(mentions(train("--set=random_seed=2"),
                       {"4 snapshots", "run.earlier_iter_N", "best.earlier.caffemodel"}));
  EXPECT_FALSE(fs::exists("run_iter_16.solverstate")) << "or `auto` would take it for this run's";
  EXPECT_EQ(contents("best.earlier.caffemodel"), best);
  EXPECT_EQ(contents("run.earlier.logs/log.jsonl"), log);

  const std::string second = contents("run_iter_12.caffemodel");
  train("--snapshot=run.earlier_iter_8.solverstate --set=max_iter=16");
  EXPECT_EQ(weights_in("run_iter_16.caffemodel"), unbroken);
  EXPECT_EQ(contents("run.earlier2_iter_12.caffemodel"), second);
  EXPECT_EQ(contents("best.caffemodel"), best) << "it takes its own best weights back";
}

TEST_F(RunFolder, GoingBackKeepsTheBetterBestAndTheLaterSnapshots) {
  train("--set=random_seed=1,max_iter=40");
  const std::string best = contents("best.caffemodel");
  const std::string last = contents("run_iter_40.caffemodel");
  const std::string resumed = contents("run_iter_4.solverstate");
  ASSERT_GT(read_description("best.caffemodel")->iteration, 8);

  train("--snapshot=run_iter_4.solverstate --set=max_iter=16,base_lr=0,keep_last=1");
  EXPECT_EQ(contents("best.caffemodel"), best);
  EXPECT_EQ(contents("run.earlier_iter_40.caffemodel"), last);
  EXPECT_EQ(contents("run_iter_4.solverstate"), resumed) << "`keep_last` spares an input";
  EXPECT_FALSE(fs::exists("run_iter_12.solverstate"));
}

TEST_F(RunFolder, TheWeightsThatARunStartsFromKeepTheirName) {
  train();
  const std::string start = contents("run_iter_12.caffemodel");
  const std::string command = "--weights=run_iter_12.caffemodel --set=max_iter=8";
  train(command);
  EXPECT_TRUE(mentions(train(command + " --snapshot=auto"), {"Resuming from run_iter_8"}));
  EXPECT_EQ(contents("run_iter_12.caffemodel"), start);
  EXPECT_EQ(contents("run.earlier_iter_12.caffemodel"), start) << "its state needs it";
}

TEST_F(RunFolder, EqualRunsInEmptyFoldersWriteEqualFiles) {
  for (const std::string folder : {"a", "b"})
    train("--set=random_seed=1,snapshot_prefix=" + folder + "/");
  EXPECT_TRUE(contents("a/best.caffemodel") == contents("b/best.caffemodel"));
}

TEST_F(RunFolder, SnapshotsAndBestWeightsCarryOneIdentity) {
  train("--set=random_seed=1,max_iter=8");
  const std::string id = peek_run("run_iter_4.solverstate")->id;
  train("--snapshot=auto --set=random_seed=1");
  EXPECT_EQ(peek_run("run_iter_12.solverstate")->id, id);
  EXPECT_EQ(json_of("inspect best.caffemodel")["model"]["run"], id);
  train("--set=random_seed=1");
  EXPECT_NE(peek_run("run_iter_12.solverstate")->id, id);
}

TEST_F(RunFolder, BestWeightsThatDoNotSayWhoseTheyAreAreNeverReplaced) {
  train("--set=random_seed=1,max_iter=8");
  StoredWeights unlabelled = read_weights("best.caffemodel");
  unlabelled.description.reset();
  fs::remove("best.caffemodel");
  write_weights("best.caffemodel", unlabelled);
  const std::string before = contents("best.caffemodel");
  EXPECT_TRUE(mentions(train("--snapshot=auto --set=max_iter=40"), {"The best loss so far is"}));
  EXPECT_EQ(contents("best.earlier.caffemodel"), before);
}

TEST_F(RunFolder, ALivingRunLocksItsPrefixButNotItsFolder) {
  EndlessRun first("--snapshot=auto --set=keep_last=2,display=0");
  first.await("Best loss so far");
  first.send(SIGSTOP);
  waitpid(first.process(), nullptr, WUNTRACED);
  const std::string best = contents("best.caffemodel");

  const Outcome same = try_training("--snapshot=auto --overwrite");
  EXPECT_EQ(same.status, 1);
  EXPECT_TRUE(mentions(same.err, {"process " + std::to_string(first.process()), "`run`"}));
  EXPECT_TRUE(
      mentions(refusal_of("new lenet --data=db --out=. --overwrite"), {"is training in `.`"}));
  EXPECT_TRUE(mentions(train("--set=snapshot_prefix=other"), {"best.other.caffemodel"}));
  EXPECT_EQ(contents("best.caffemodel"), best);

  first.end_by(SIGKILL);
  const std::string others = contents("best.other.caffemodel");
  train("--set=snapshot_prefix=other --snapshot=auto");
  EXPECT_EQ(contents("best.caffemodel"), others);
  EXPECT_EQ(contents("best.earlier.caffemodel"), best);
}

TEST_F(RunFolder, AutoResumesOnlyItsOwnRun) {
  train("--set=snapshot_prefix=elsewhere/");
  const auto after_first = [](const std::string& flags) {
    train("--set=random_seed=1");
    return try_training("--snapshot=auto " + flags);
  };
  EXPECT_TRUE(mentions(after_first("--set=max_iter=16").err, {"Resuming from"}));
  for (const auto& [flags, cause] : std::map<std::string, std::string>{
           {"--set=random_seed=2", "`random_seed` (it was 1)"},
           {"--set=base_lr=0.02", "`base_lr` (it was 0.01)"},
           {"--weights=elsewhere/solver_iter_4.caffemodel", "the first weights"}}) {
    EXPECT_TRUE(mentions(after_first(flags).err, {"Starting afresh", cause, "Optimization Done"}));
    const Outcome longer = after_first(flags + " --set=max_iter=16");
    EXPECT_EQ(longer.status, 1) << flags;
    EXPECT_TRUE(mentions(longer.err, {cause, "--snapshot=run_iter_12.solverstate", "--overwrite"}));
  }
  EXPECT_TRUE(mentions(after_first("--set=batch=2").err, {"Starting afresh", "the batch size"}));
  EXPECT_TRUE(
      mentions(after_first("--set=batch=2,max_iter=16").err, {"changes to the batch size"}));
  EXPECT_TRUE(mentions(after_first("--set=random_seed=2,max_iter=16 --overwrite").err,
                       {"Starting afresh", "of an earlier run"}));

  std::vector<Datum> relabelled(11);
  for (int i = 0; i < 11; ++i) relabelled[i] = raw_datum(noise(8, 8, 3, i), i == 5 ? 0 : i % 3);
  write_datums("db", relabelled);
  EXPECT_TRUE(mentions(train("--snapshot=auto"), {"Starting afresh", "some of the training data"}));
  write_datums("db", {raw_datum(noise(8, 8, 3, 50), 0), raw_datum(noise(8, 8, 3, 51), 1)});
  EXPECT_TRUE(mentions(try_training("--snapshot=auto --set=max_iter=16").err,
                       {"differs from this one in the training data"}));
}

TEST_F(RunFolder, AutoGoesOnWithAnUnfinishedRunThatWasMended) {
  train();
  fs::remove("run_iter_12.solverstate");
  EXPECT_TRUE(mentions(train("--snapshot=auto --set=base_lr=0.001"),
                       {"changes to `base_lr`", "Resuming from run_iter_8"}));
  EXPECT_TRUE(fs::exists("run.earlier_iter_12.caffemodel"));
}

TEST_F(RunFolder, KeepLastSparesTheSnapshotsFromBeforeADivergence) {
  put("net.prototxt", R"(
    layer { name: "data" type: "DummyData" top: "x" top: "y" dummy_data_param {
            shape { dim: [4, 1] } data_filler { value: 1 }
            shape { dim: [4, 1] } data_filler { type: "gaussian" mean: 1 std: 0.1 } } }
    layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
            inner_product_param { num_output: 1 bias_term: false } }
    layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "y" top: "loss" })");
  put("solver.prototxt", R"(net: "net.prototxt" base_lr: 0.1 lr_policy: "multistep" stepvalue: 100
    gamma: 24 max_iter: 160 snapshot: 20 keep_last: 1 random_seed: 1 snapshot_prefix: "run")");
  train();
  train("--snapshot=auto --set=max_iter=200");
  EXPECT_EQ(run_shell("echo *.solverstate").out,
            "run_iter_100.solverstate run_iter_200.solverstate\n");
  EXPECT_NEAR(weights_in("run_iter_100.caffemodel").at(0), 1, 0.1);
}

TEST_F(RunFolder, KeepLastSparesTheSnapshotFromBeforeACollapseThatDoublesNoLoss) {
  put("net.prototxt", R"(
    var { target: 1 }
    layer { name: "data" type: "DummyData" top: "x" top: "y" dummy_data_param {
            shape { dim: [1, 2] } data_filler { value: 0 }
            shape { dim: [1, 2] } data_filler { value: "${target}" } } }
    layer { name: "bias" type: "Bias" bottom: "x" top: "x" }
    layer { name: "loss" type: "EuclideanLoss" bottom: "x" bottom: "y" top: "loss" })");
  put("solver.prototxt", R"(net: "net.prototxt" base_lr: 0 lr_policy: "fixed" snapshot: 10
                            keep_last: 1 snapshot_prefix: "run")");
  train("--set=max_iter=20");
  fs::copy("run_iter_20.solverstate", "copy.solverstate");
  train("--snapshot=copy.solverstate --set=max_iter=50,target=1.3");
  EXPECT_EQ(run_shell("echo run*.solverstate").out,
            "run_iter_20.solverstate run_iter_50.solverstate\n");
}

TEST_F(RunFolder, NoLinkInItLeadsAWriteElsewhere) {
  train("--set=max_iter=4");
  put("precious", "mine");
  fs::create_symlink("../precious", "run.logs/events.out.tfevents.1.lungo");
  run_shell("sh -c 'ln -s precious run_iter_8.caffemodel.$$.partial && exec \"$0\" \"$@\"' '" +
            build_path("bin/lungo") +
            "' train --gpu=none --solver=solver.prototxt --snapshot=auto");
  EXPECT_TRUE(fs::exists("run_iter_12.solverstate"));
  EXPECT_EQ(contents("precious"), "mine");
}

TEST_F(RunFolder, AutoTellsAFineTuningFromARunWithoutItsFirstWeights) {
  train("--set=snapshot_prefix=first");
  train("--weights=first_iter_4.caffemodel");
  EXPECT_TRUE(mentions(train("--snapshot=auto"), {"Starting afresh", "the first weights"}));
  EXPECT_TRUE(mentions(refusal_of("train . --weights=run_iter_4.caffemodel --set=max_iter=20"),
                       {"the first weights"}));
}

TEST_F(RunFolder, ASnapshotIsNotResumedOnClassesInAnotherOrder) {
  put("db/labels.txt", "cat\ndog\nfox\n");
  train();
  put("db/labels.txt", "cat\nhound\nfox\n");
  train("--snapshot=run_iter_12.solverstate");
  put("db/labels.txt", "dog\ncat\nfox\n");
  EXPECT_TRUE(mentions(try_training("--snapshot=run_iter_12.solverstate").err,
                       {"error: label 0 is `dog`", "but `cat`"}));
}

TEST_F(RunFolder, TrainingTheFolderFinishesAnInterruptedRunAndNeverStartsAfresh) {
  trained(". --set=max_iter=24");
  fs::remove("run_iter_24.solverstate");
  EXPECT_EQ(trained(".")["iteration"], 24);
  EXPECT_TRUE(mentions(refusal_of("train . --set=base_lr=0.5"), {"`base_lr`", "--overwrite"}));
  EXPECT_EQ(trained(". --set=base_lr=0.02 --overwrite")["iteration"], 12);
}

TEST_F(RunFolder, RecurrentStateIsPartOfASnapshot) {
  for (const std::string type : {"LSTM", "RNN"}) {
    put("net.prototxt", R"(
      layer { name: "data" type: "DummyData" top: "x" top: "cont" top: "y" dummy_data_param {
              shape { dim: [3, 2, 4] } data_filler { type: "gaussian" }
              shape { dim: [3, 2] } data_filler { value: 1 }
              shape { dim: [3, 2, 5] } data_filler { value: 0.5 } } }
      layer { name: "cell" type: ")" +
                            type + R"(" bottom: "x" bottom: "cont" top: "h"
              recurrent_param { num_output: 5 weight_filler { type: "xavier" } } }
      layer { name: "loss" type: "EuclideanLoss" bottom: "h" bottom: "y" top: "loss" })");
    const Json unbroken = trained("--solver=solver.prototxt --set=random_seed=1");
    EXPECT_EQ(trained("--solver=solver.prototxt --snapshot=run_iter_8.solverstate"), unbroken);
  }
}

TEST_F(RunFolder, ALimitOnTheSizeOfFilesIsAnErrorAndLeavesNoPart) {
  const Outcome outcome = run_shell("ulimit -f 2; '" + build_path("bin/lungo") +
                                    "' train --solver=solver.prototxt --gpu=none --minloglevel=2");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"run_iter_12.caffemodel", "ulimit -f"}));
  EXPECT_EQ(run_shell("find . -name '*partial*'").out, "");
}

}  // namespace
}  // namespace lungo::test

// Whole runs of `lungo train`: against Caffe's own, then its log, its nets and its refusals.
#include "support/training.hpp"

#include <filesystem>
#include <numeric>

#include "data/fixtures.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

constexpr const char* kShownLoss = R"(iters\), loss = (\S+))";
constexpr const char* kBatchLoss = R"(Train net output #0: loss = (\S+))";
constexpr const char* kTestOutput = R"(Test net output #\d+: \w+ = (\S+))";

// Runs in a copy of Caffe's folder, and saves beside it.
void expect_as_caffe(const std::string& folder, const std::string& start, const std::string& end,
                     const std::string& caffe_log) {
  SCOPED_TRACE(start);
  const std::string log =
      train("--solver=" + folder + "/solver.prototxt --set=snapshot_prefix=ours " + start);
  EXPECT_TRUE(
      all_near(weights_in("ours_iter_20.caffemodel"), weights_in(end + ".caffemodel"), 1e-5));
  const StoredState ours = read_state("ours_iter_20.solverstate");
  const StoredState theirs = read_state(end + ".solverstate");
  EXPECT_TRUE(all_near(values_of(ours.history), values_of(theirs.history), 1e-5));
  EXPECT_EQ(ours.iteration, theirs.iteration);
  EXPECT_EQ(ours.current_step, theirs.current_step);

  // A log has six digits, so rounding alone can part two losses by 1e-5.
  for (const char* pattern : {kShownLoss, kBatchLoss}) {
    EXPECT_TRUE(all_near(numbers(log, pattern), numbers(caffe_log, pattern), 2e-5)) << pattern;
  }
  // With BatchNorm, only the middle test is comparable. At the start there are no statistics, and
  // Caffe caps the huge losses. At the end it runs one more batch, which moves the statistics.
  const char* tests =
      folder == "sgd_bn" ? R"(Iteration 10, Testing[^(]*\(#0\)[^(]* loss = (\S+))" : kTestOutput;
  EXPECT_TRUE(all_near(numbers(log, tests), numbers(caffe_log, tests), 2e-5));
  const char* exact = R"(\] (Iteration \d+, (lr = |Testing).*))";
  EXPECT_EQ(matches(log, exact), matches(caffe_log, exact));
}

TEST(CaffesRuns, AreRepeatedFromTheStartAndFromTheMiddle) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  copy_shared("corpus/stored");
  for (const std::string stem : {"sgd/tiny", "adam/tiny", "sgd_bn/tiny_bn"}) {
    const std::string folder = fs::path(stem).parent_path();
    expect_as_caffe(folder, "--weights=" + stem + "_iter_0.caffemodel", stem + "_iter_20",
                    contents(folder + "/train.log"));
    expect_as_caffe(folder, "--snapshot=" + stem + "_iter_10.solverstate", stem + "_iter_20",
                    contents(folder + "/resume.log"));
  }
}

class Training : public testing::Test {
 protected:
  Training() { put_small_job(); }

  static void expect_refusal(const std::string& flags, const Strings& parts) {
    const Outcome refused = try_training(flags);
    EXPECT_EQ(refused.status, 1) << parts[0];
    EXPECT_TRUE(mentions(refused.err, parts));
    EXPECT_TRUE(mentions(refused.err, {"error: ", "help: "}));
    EXPECT_EQ(refused.err.find("Solving"), std::string::npos) << refused.err;
    if (flags.find("--snapshot") != std::string::npos) return;
    const Outcome checked = run_lungo(on_test_device("check", "--solver=solver.prototxt " + flags));
    EXPECT_EQ(checked.status, 1) << parts[0];
    EXPECT_TRUE(mentions(checked.err, parts));
  }

  static void replace_in_net(const std::string& old, const std::string& with) {
    std::string net = contents("net.prototxt");
    for (auto at = net.find(old); at != std::string::npos; at = net.find(old, at + with.size())) {
      net.replace(at, old.size(), with);
    }
    put("net.prototxt", net);
  }

  static Strings warnings(const std::string& flags = "") {
    return matches(train(flags), "warning: (.*)");
  }

  ScratchFolder scratch;
};

TEST_F(Training, LogsInCaffesForm) {
  put_small_job("test_iter: 1 test_interval: 2");
  const Strings lines = matches(train("--set=max_iter=2,display=2"),
                                R"(I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \w+\.cpp:\d+\] (.*))");
  const Strings forms = {
      R"(Solving small on .+ with seed \d+)",
      R"(Iteration 0, Testing net \(#0\))",
      R"(    Test net output #0: accuracy = [\d.]+)",
      R"(    Test net output #1: loss = (\S+) \(\* 1 = \2 loss\))",
      R"(Iteration 0 \(0 iter/s, \S+s/2 iters\), loss = [\d.]+)",
      R"(    Train net output #0: loss = (\S+) \(\* 1 = \2 loss\))",
      R"(Iteration 0, lr = 0\.01)",
      R"(Ran 2 steps and skipped none; \d+% of the time went in waiting for data)",
      R"(Snapshotting to binary proto file run_iter_2\.caffemodel)",
      R"(Snapshotting solver state to binary proto file run_iter_2\.solverstate)",
      R"(Iteration 2, loss = [\d.]+)",
      R"(Iteration 2, Testing net \(#0\))",
      R"(    Test net output #0: accuracy = [\d.]+)",
      R"(    Test net output #1: loss = .+)",
      R"(Optimization Done\.)"};
  ASSERT_EQ(lines.size(), forms.size());
  for (std::size_t i = 0; i < forms.size(); ++i) {
    EXPECT_EQ(matches(lines[i], "^(" + forms[i] + ")$"), Strings{lines[i]});
  }
}

TEST_F(Training, AveragesTheLatestLosses) {
  const std::string log = train("--set=average_loss=3");
  const std::vector<double> losses = numbers(log, kBatchLoss);
  std::vector<double> means;
  for (int end = 1; end <= std::ssize(losses); ++end) {
    const int count = std::min(end, 3);
    means.push_back(std::accumulate(losses.begin() + end - count, losses.begin() + end, 0.0) /
                    count);
  }
  EXPECT_TRUE(all_near(numbers(log, kShownLoss), means, 2e-5));
}

TEST_F(Training, ShowsTheMeanLossOfAnIterationsBatches) {
  const std::string frozen = "--set=random_seed=1,base_lr=0";
  const std::vector<double> batches = numbers(train(frozen + ",max_iter=2"), kShownLoss);
  ASSERT_EQ(batches.size(), 2);
  EXPECT_TRUE(all_near(numbers(train(frozen + ",max_iter=1,iter_size=2"), kShownLoss),
                       {(batches[0] + batches[1]) / 2}, 2e-5));
}

TEST_F(Training, TestsAtItsIntervalAndAtTheEnd) {
  put_small_job("test_iter: 1 test_interval: 5");
  const char* tested = R"(Iteration (\d+), Testing)";
  EXPECT_EQ(matches(train(), tested), (Strings{"0", "5", "10", "12"}));
  const std::string log = train("--set=test_initialization=false,test_compute_loss=true");
  EXPECT_EQ(matches(log, tested), (Strings{"5", "10", "12"}));
  EXPECT_EQ(matches(log, R"(Test loss: (\S+))"), matches(log, R"(#1: loss = (\S+))"));
}

// A layer whose only output is a constant called `name`.
std::string marker(const std::string& name, const std::string& rule = "") {
  return "layer { name: '" + name + "' type: 'DummyData' top: '" + name + "' " + rule +
         " dummy_data_param { shape { dim: 1 } data_filler { value: 7 } } }\n";
}

TEST_F(Training, RunsEachNetInItsOwnStateAndInCaffesOrder) {
  put_small_job("test_iter: [1, 2, 1, 1] test_net: 'file.prototxt' train_state { stage: 'a' }" +
                ("test_net_param { " + marker("inline") + " }") +
                "test_state {} test_state {} test_state { stage: 'a' } test_state { level: 2 }");
  put("file.prototxt", marker("file"));
  put("net.prototxt", contents("net.prototxt") + marker("staged", "include { stage: 'a' }") +
                          marker("high", "include { min_level: 2 }"));
  const char* marks = R"(((Train|Test) net output #\d+: \w+(?= = 7\n)|\(#\d\)))";
  EXPECT_EQ(matches(train("--set=max_iter=1"), marks),
            (Strings{"Train net output #1: staged", "(#0)", "Test net output #0: inline", "(#1)",
                     "Test net output #0: file", "(#2)", "Test net output #2: staged", "(#3)",
                     "Test net output #1: high"}));
  EXPECT_TRUE(mentions(train("--set=max_iter=1 --level=2"), {"Train net output #0: high"}));
}

TEST_F(Training, TakesItsNetFromAnyOfFourFields) {
  const std::string rest = " base_lr: 0.01 lr_policy: 'fixed' max_iter: 3 random_seed: 5";
  put("solver.prototxt", "net: 'net.prototxt'" + rest);
  train();
  const std::vector<double> expected = weights_in("solver_iter_3.caffemodel");
  const std::string plain = run_lungo("expand net.prototxt").out;
  for (const std::string& naming : Strings{"train_net: 'net.prototxt'", "net_param {" + plain + "}",
                                           "train_net_param {" + plain + "}"}) {
    fs::remove("solver_iter_3.caffemodel");
    put("solver.prototxt", naming + rest);
    train();
    EXPECT_TRUE(weights_in("solver_iter_3.caffemodel") == expected) << naming;
  }
}

TEST_F(Training, StartsFromTheWeightsThatTheSolverOrTheFlagNames) {
  for (const std::string name : {"a", "b"}) train("--set=snapshot_prefix=job/" + name);
  const auto start_with = [](const std::string& weights, const std::string& flags = "") {
    put("job/solver.prototxt", weights + contents("solver.prototxt"));
    train("--solver=job/solver.prototxt --set=max_iter=0 " + flags);
    return weights_in("run_iter_0.caffemodel");
  };
  const std::vector<double> a = weights_in("job/a_iter_12.caffemodel");
  const std::vector<double> b = weights_in("job/b_iter_12.caffemodel");
  ASSERT_NE(a, b);
  EXPECT_EQ(start_with("weights: 'a_iter_12.caffemodel'"), a);
  EXPECT_EQ(start_with("weights: 'a_iter_12.caffemodel, b_iter_12.caffemodel'"), b);
  EXPECT_EQ(start_with("weights: ['b_iter_12.caffemodel', 'job/a_iter_12.caffemodel']"), a);
  EXPECT_EQ(start_with("weights: 'absent'", "--weights=job/b_iter_12.caffemodel"), b);
  EXPECT_TRUE(mentions(train("--weights=job/a_iter_12.caffemodel --set=head=new,classes=4"),
                       {"Left fresh: `new`", "unused: `scores`", "Iteration 0, lr"}));
}

TEST_F(Training, ShowsTheSizesOfBlobsAndWeights) {
  train("--set=max_iter=0");
  double size = 0;
  for (const StoredLayer& layer : read_weights("run_iter_0.caffemodel").layers) {
    if (layer.name != "scores") continue;
    for (const float weight : layer.blobs[0].values) size += std::abs(weight) / (3 * 80);
  }
  const std::string log = train("--weights=run_iter_0.caffemodel --set=max_iter=1,debug_info=true");
  EXPECT_TRUE(all_near(numbers(log, R"(Layer scores, param blob 0 data: (\S+);)"), {size}, 1e-6));
  EXPECT_EQ(matches(log, R"(Layer loss, top blob loss data: (\S+);)"), matches(log, kBatchLoss));
  EXPECT_GT(numbers(log, R"(Layer conv, top blob conv data: \S+ diff: (\S+))").at(0), 0);
}

TEST_F(Training, RefusesBadSolverFieldsAtTheirLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"momentom: 0.9", "`momentum`"},
      {"type: 'Adan'", "`Adam`"},
      {"momentum: 1", "`momentum` is 1"},
      {"momentum: 0.9 type: 'AdaGrad'", "has no momentum"},
      {"momentum: 0.9 solver_type: RMSPROP", "the RMSProp solver has no momentum"},
      {"momentum2: -0.1 type: 'Adam'", "`momentum2` is -0.1"},
      {"rms_decay: 2 type: 'RMSProp'", "`rms_decay` is 2"},
      {"delta: -1 type: 'AdaDelta'", "`delta` is -1"},
      {"weight_decay: -0.1", "`weight_decay` is -0.1"},
      {"weight_decay: nan", "`weight_decay` is nan"},
      {"min_lr: -1", "`min_lr` is -1"},
      {"warmup_factor: inf", "`warmup_factor` is inf"},
      {"warmup_iter: -1", "`warmup_iter` is -1"},
      {"regularization_type: 'L3'", "`L1` or `L2`"},
      {"iter_size: 0", "`iter_size` is 0"},
      {"average_loss: 0", "`average_loss` is 0"},
      {"snapshot: -1", "`snapshot` is -1"},
      {"test_iter: 0", "`test_iter` is 0"},
      {"test_state {}", "0 test nets but 1 value of `test_state`"},
      {"train_net: 'net.prototxt'", "`net` as well as `train_net`"},
      {"test_net: 'gone/net.prototxt'", "`gone`"},
      {"weights: 'gone.caffemodel'", "gone.caffemodel"},
  };
  expect_refusal("--set=lr_policy=exp,gamma=-0.1", {"`gamma` is -0.1"});
  const std::string sound = contents("solver.prototxt");
  for (const auto& [line, message] : cases) {
    put("solver.prototxt", line + sound);
    expect_refusal("", {message, "solver.prototxt:1:"});
  }
}

TEST_F(Training, RefusesASolverThatLacksSomething) {
  const std::string net = "net: 'net.prototxt' ";
  const std::string learning_rate = "base_lr: 0.1 max_iter: 1\n";
  const std::string fixed = "lr_policy: 'fixed' ";
  const std::vector<std::pair<std::string, Strings>> cases = {
      {learning_rate + fixed, {"names no net", "solver.prototxt"}},
      {learning_rate + fixed + "net: 'gone.prototxt'", {"gone.prototxt", "solver.prototxt:2:"}},
      {net + learning_rate, {"no `lr_policy`", "`cosine`"}},
      {net + learning_rate + "lr_policy: 'cosin'", {"`cosine`", "solver.prototxt:2:"}},
      {net + learning_rate + "lr_policy: 'inv' gamma: 1", {"needs `power`", "solver.prototxt:2:"}},
      {net + learning_rate + "lr_policy: 'step' gamma: 1 stepsize: 0", {"`stepsize` is 0"}},
      {net + fixed + "max_iter: 1", {"no `base_lr`"}},
      {net + fixed + "base_lr: 1", {"no `max_iter`"}},
      {net + learning_rate + fixed + "test_net: 'net.prototxt'", {"1 test net but 0 values"}},
      {learning_rate + fixed + "net_param {" + marker("alone") + "}", {"has no loss"}},
      {net + learning_rate + fixed + "snapshot_prefix: 'net.prototxt/folder/run'",
       {"cannot write in the snapshot folder `net.prototxt/folder`", "solver.prototxt:2:"}},
  };
  for (const auto& [solver, parts] : cases) {
    put("solver.prototxt", solver);
    expect_refusal("", parts);
  }
}

TEST_F(Training, RefusesToResumeFromTheWrongFile) {
  train();
  const std::string state = "--snapshot=run_iter_12.solverstate";
  expect_refusal("--snapshot=run_iter_12.caffemodel", {"--weights=run_iter_12.caffemodel", state});
  expect_refusal("--weights=run_iter_12.solverstate", {state, "run_iter_12.caffemodel"});
  expect_refusal(state + " --set=type=Adam", {"by the SGD solver", "is Adam"});
  expect_refusal(state + " --set=type=Nesterov", {"by the SGD solver"});
  expect_refusal("--snapshot=run_iter_12", {"did you mean `run_iter_12.solverstate`?"});
  StoredState caffes = read_state("run_iter_12.solverstate");
  caffes.run.reset();
  write_state("caffes.solverstate", caffes);
  expect_refusal("--snapshot=caffes.solverstate --set=type=Adam", {"7 history blobs", "needs 14"});
  expect_refusal(state + " --set=classes=4", {"3x80", "4x80"});
  expect_refusal(state + " --set=head=other",
                 {"of another net", "only the snapshot has `scores`", "only this net has `other`"});
  put("cut.solverstate", contents("run_iter_12.solverstate").substr(0, 100));
  expect_refusal("--snapshot=cut.solverstate", {"cut short"});
  fs::remove("run_iter_12.caffemodel");
  expect_refusal(state, {"run_iter_12.caffemodel"});
}

TEST_F(Training, SavesNothingWhenAnUpdateItselfOverflows) {
  for (const std::string settings : {"display=1", "display=0,max_iter=100000", "max_iter=1"}) {
    const Outcome outcome = try_training("--set=base_lr=1e30,weight_decay=1e30," + settings);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(
        mentions(outcome.err, {"overflowed the weights of layer `conv`", "lower `base_lr`"}));
    EXPECT_EQ(run_shell("find . -name 'run_*'").out, "");
  }
}

TEST_F(Training, NamesTheRecordOfALabelOutOfRange) {
  const Outcome outcome = try_training("--set=classes=2,display=0,max_iter=100000");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(matches(outcome.err, "(0000000[258])").size(), 1) << outcome.err;
}

TEST_F(Training, SavesItsGoodWeightsWhenARecordIsBad) {
  const auto write_with = [](const Datum& late) {
    std::vector<Datum> datums(12, raw_datum(noise(8, 8, 3, 0), 0));
    datums[9] = late;
    fs::remove_all("db");
    write_datums("db", datums);
  };
  replace_in_net("shuffle: true", "");
  for (const Datum& bad : {raw_datum(noise(8, 8, 3, 1), 7), raw_datum(noise(4, 4, 3, 1), 0)}) {
    write_with(bad);
    const Outcome failed = try_training();
    EXPECT_EQ(failed.status, 1);
    EXPECT_TRUE(mentions(failed.err, {"record 9", "--snapshot=run_iter_2.solverstate"}));
    EXPECT_EQ(read_state("run_iter_2.solverstate").run.value().cursors.at(0).position, 8);
    write_with(raw_datum(noise(8, 8, 3, 1), 1));
    EXPECT_TRUE(mentions(train("--snapshot=run_iter_2.solverstate"), {"Optimization Done."}));
    fs::remove("run_iter_2.solverstate");
  }
}

TEST_F(Training, FindsWeightsThatAreNotFiniteBehindAFiniteLoss) {
  put("net.prototxt",
      contents("net.prototxt") +
          "layer { name: 'aside' type: 'InnerProduct' bottom: 'data' top: 'aside' "
          "inner_product_param {"
          "  num_output: 1 weight_filler { value: 1 } } param { decay_mult: 1e30 } }");
  const Outcome outcome = try_training("--set=weight_decay=0.001,max_iter=100000,display=0");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"weights of layer `aside` by iteration 100\n"}));
}

TEST_F(Training, WarnsOfSettingsThatAreLikelySlips) {
  EXPECT_EQ(warnings("--set=warmup_iter=11,test_interval=6,test_iter=3"), Strings{});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"warmup_iter=12", "never reaches `base_lr`"},
      {"test_interval=6", "no `test_iter`"},
      {"lr_policy=multistep,gamma=0.1", "no `stepvalue`"},
      {"test_iter=1", "a test reads 4 records, but layer `data` has 11"},
      {"test_iter=4", "a test reads 16 records"},
  };
  for (const auto& [settings, message] : cases) {
    const Strings given = warnings("--set=" + settings);
    ASSERT_EQ(given.size(), 1) << settings;
    EXPECT_TRUE(mentions(given[0], {message}));
  }
}

TEST_F(Training, WarnsOfStatisticsFromTinyBatchesAndFromTestBatches) {
  EXPECT_TRUE(mentions(warnings("--set=batch=2").at(0), {"`norm`", "statistics from 2 samples"}));
  replace_in_net(R"(type: "BatchNorm")",
                 R"(type: "BatchNorm" batch_norm_param { use_global_stats: false })");
  EXPECT_TRUE(mentions(warnings("--set=test_iter=3").at(0), {"tests with the statistics of each"}));
}

TEST_F(Training, WarnsOfANetThatCannotLearn) {
  train();
  replace_in_net(R"(weight_filler { type: "xavier" })", "");
  EXPECT_EQ(warnings("--weights=run_iter_12.caffemodel"), Strings{});
  EXPECT_TRUE(mentions(warnings().at(0), {"starts from a constant"}));
  replace_in_net(R"(top: "loss")", R"(top: "loss" propagate_down: [false, false])");
  EXPECT_TRUE(mentions(warnings().at(0), {"nothing can learn"}));
}

TEST_F(Training, WarnsOfATestNetThatDoesNotFitTheTrainingNet) {
  train("--set=head=other,snapshot_prefix=other");
  fs::copy("db", "test_db");
  const std::string training = contents("net.prototxt");
  replace_in_net("${head}", "other");
  replace_in_net(R"("db")", R"("test_db")");
  fs::rename("net.prototxt", "test.prototxt");
  put("net.prototxt", training);
  const std::string flags = "--set=test_net=test.prototxt,test_iter=3";
  EXPECT_TRUE(
      mentions(warnings(flags).at(0), {"`other` of test net #0", "neither trained nor loaded"}));

  const std::string loaded = flags + " --weights=other_iter_12.caffemodel";
  put("db/labels.txt", "cat\ndog\nfox\n");
  put("test_db/labels.txt", "cat\r\ndog\r\n");
  EXPECT_EQ(warnings(loaded), Strings{});
  put("test_db/labels.txt", "cat\nfox\n");
  expect_refusal(loaded, {"label 1 is `fox` in `test_db`, but `dog` in `db`"});
}

TEST_F(Training, RefusesFrozenStatisticsThatWereNeverGathered) {
  train("--set=max_iter=0");
  train();
  replace_in_net(R"(type: "BatchNorm")",
                 R"(type: "BatchNorm" batch_norm_param { use_global_stats: true })");
  for (const char* flags : {"", "--weights=run.earlier_iter_0.caffemodel"}) {
    expect_refusal(flags, {"layer `norm`", "frozen statistics", "net.prototxt:11"});
  }
  EXPECT_EQ(warnings("--weights=run_iter_12.caffemodel"), Strings{});
}

TEST_F(Training, RefusesWeightsThatDoNotFitUnlessToldToStartTheirLayersAfresh) {
  train();
  StoredWeights weights = read_weights("run_iter_12.caffemodel");
  const std::string changed = "--weights=run_iter_12.caffemodel --set=classes=4,max_iter=0";
  expect_refusal(changed, {"4x80 and 4", "3x80 and 3", "--reinit_mismatched"});
  EXPECT_TRUE(mentions(train(changed + " --reinit_mismatched"),
                       {"of 2 layers", "shapes differ: `scores`"}));
  EXPECT_EQ(read_weights("run_iter_0.caffemodel").layers.at(1).blobs.at(0).values,
            weights.layers.at(1).blobs.at(0).values);

  weights.layers.at(1).blobs.at(1).values.at(2) = NAN;
  write_weights("nan.caffemodel", weights);
  expect_refusal("--weights=nan.caffemodel", {"layer `conv`", "`nan.caffemodel` are not finite"});
  for (StoredLayer& layer : weights.layers) layer.name += "2";
  write_weights("other.caffemodel", weights);
  expect_refusal("--weights=run_iter_12.caffemodel,other.caffemodel",
                 {"`other.caffemodel` has weights for no layer", "`conv2`", "the net has `conv`"});
}

TEST_F(Training, LogsOnlyTheFirstValuesOfALargeOutput) {
  put("net.prototxt",
      contents("net.prototxt") + "layer { name: 'big' type: 'ReLU' bottom: 'data' top: 'big' }");
  const std::string log = train("--set=max_iter=1");
  EXPECT_EQ(matches(log, R"(#(\d+): big)").size(), 32);
  EXPECT_TRUE(mentions(log, {"`big` has 432 values", "no layer reads", "output #432: loss"}));
}

}  // namespace
}  // namespace lungo::test

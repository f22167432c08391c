// What training leaves in the folder of its logs.
#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "boxes/average_precision.hpp"
#include "support/json.hpp"
#include "support/workers.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLog = "run.logs/log.jsonl";

// Without the times, which no two runs share.
std::vector<Json> entries_in(const std::string& path) {
  std::vector<Json> entries;
  std::istringstream lines(contents(path));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_EQ(entries.emplace_back(Json::parse(line)).erase("time"), 1);
  }
  return entries;
}

std::vector<double> values_at(const std::string& pointer) {
  std::vector<double> values;
  for (const Json& entry : entries_in(kLog)) {
    if (const Json::json_pointer at(pointer); entry.contains(at)) values.push_back(entry[at]);
  }
  return values;
}

class RunLogs : public testing::Test {
 protected:
  RunLogs() { put_small_job("test_iter: 3 test_interval: 4 snapshot: 4 random_seed: 1"); }
  ScratchFolder scratch;
};

TEST_F(RunLogs, SayWhatTheLogSays) {
  const std::string log = train();
  EXPECT_TRUE(all_near(values_at("/loss"), numbers(log, R"(, loss = (\S+))"), 1e-5));
  EXPECT_TRUE(all_near(values_at("/outputs/accuracy"), numbers(log, R"(accuracy = (\S+))"), 1e-5));
  EXPECT_EQ(values_at("/lr"), std::vector<double>(13, 0.01));
  EXPECT_EQ(values_at("/test_net"), std::vector<double>(4, 0));
}

TEST_F(RunLogs, HaveTheLossAtEachTestAndOnlyOnce) {
  train("--set=display=8,test_initialization=false");
  EXPECT_EQ(values_at("/iteration"), (std::vector<double>{0, 4, 4, 8, 8, 12, 12}));
}

TEST_F(RunLogs, OfAResumedRunAreThoseOfAnUnbrokenOne) {
  train();
  const std::vector<Json> unbroken = entries_in(kLog);
  const std::string text = contents(kLog);
  put(kLog, text.substr(0, text.find("\"iteration\":7") + 20));  // Killed in mid-line.
  EXPECT_EQ(train("--snapshot=run_iter_4.solverstate").find("warning"), std::string::npos);
  EXPECT_EQ(entries_in(kLog), unbroken);
  train("--snapshot=auto");  // Nothing is left to train.
  EXPECT_EQ(entries_in(kLog), unbroken);

  put(kLog, "rubbish\n" + contents(kLog));
  EXPECT_TRUE(mentions(train("--snapshot=run_iter_8.solverstate"), {"warning", "log.jsonl:1"}));
  EXPECT_EQ(entries_in(kLog), unbroken);
}

TEST_F(RunLogs, OfAnEarlierRunAreSetAside) {
  train();
  const std::string earlier = contents(kLog);
  EXPECT_TRUE(mentions(train("--set=max_iter=2"), {"run.earlier.logs"}));
  EXPECT_EQ(contents("run.earlier.logs/log.jsonl"), earlier);
  EXPECT_EQ(values_at("/iteration").back(), 2);
}

TEST_F(RunLogs, ThatCannotBeWrittenCostOneWarningAndChangeNoWeight) {
  train();
  const std::string weights = contents("run_iter_12.caffemodel");
  fs::remove_all("run.logs");
  put("run.logs", "a file in the folder's place");
  EXPECT_EQ(matches(train(), "(training goes on)").size(), 1);
  EXPECT_EQ(contents("run_iter_12.caffemodel"), weights);
}

TEST_F(RunLogs, HoldWholeLinesWhenTheDiskFills) {
  // The limit is on each file, and so the log goes through a pipe.
  const Outcome outcome = run_shell(fmt::format(
      "(trap '' XFSZ; ulimit -f 8; '{}' {} 2>&1) | cat", build_path("bin/lungo"),
      on_test_device("train",
                     "--solver=solver.prototxt --set=max_iter=200,snapshot=0,test_interval=0,"
                     "snapshot_after_train=false")));
  EXPECT_TRUE(mentions(outcome.out, {"cannot write `run.logs/", "Optimization Done."}));
  EXPECT_GT(entries_in(kLog).size(), 10);
  EXPECT_LT(entries_in(kLog).size(), 200);
}

TEST_F(RunLogs, AreNotKeptByARunThatHasNoPlaceForThem) {
  put("solver.prototxt",
      "net: 'net.prototxt' base_lr: 0.01 lr_policy: 'fixed' max_iter: 1 snapshot_after_train: "
      "false");
  train();
  EXPECT_FALSE(fs::exists("solver.logs"));
  train("--set=snapshot=1");
  EXPECT_TRUE(fs::exists("solver.logs/log.jsonl"));
}

TEST_F(RunLogs, AreWrittenByOneWorker) {
  LUNGO_NEEDS_WORKERS();
  train_with(2, "--set=max_iter=3");
  EXPECT_EQ(values_at("/iteration"), (std::vector<double>{0, 0, 1, 2, 3, 3}));
  EXPECT_FALSE(fs::exists("run.earlier.logs"));
}

TEST(PrecisionCurve, IsTheBestAtEachRecallOrAbove) {
  const std::vector<double> curve =
      precision_curve_of({{0.6F, true}, {0.9F, true}, {0.8F, false}, {0.7F, true}}, 4);
  ASSERT_EQ(curve.size(), 101);
  EXPECT_EQ((std::vector{curve[0], curve[25], curve[26], curve[75], curve[76]}),
            (std::vector{1.0, 1.0, 0.75, 0.75, 0.0}));
  EXPECT_TRUE(precision_curve_of({{0.5F, false}}, 0).empty());
}

}  // namespace
}  // namespace lungo::test

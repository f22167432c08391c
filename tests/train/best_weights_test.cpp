// The solver's `keep_best`.
#include <filesystem>

#include "support/training.hpp"

namespace lungo::test {
namespace {

constexpr const char* kTested = "test_iter: 3 test_interval: 2 random_seed: 5 snapshot: 2\n";

TEST(BestWeights, AreThoseOfTheBestTest) {
  for (const std::string output : {"loss", "accuracy"}) {
    const ScratchFolder folder;
    put_small_job(kTested);
    const std::string log = train("--set=snapshot_prefix=out/run,base_lr=0.1,keep_best=" + output);
    const std::vector<double> scores = numbers(log, "Test net output #.: " + output + " = (\\S+)");
    ASSERT_EQ(scores.size(), 7U);
    std::vector<double> records;
    std::size_t best = 0;
    for (std::size_t i = 1; i < scores.size(); ++i) {
      if (best > 0 && (output == "loss" ? scores[i] >= scores[best] : scores[i] <= scores[best]))
        continue;
      records.push_back(scores[best = i]);
    }
    EXPECT_LT(records.size(), 6U) << "some test should be worse than an earlier one";
    EXPECT_EQ(numbers(log, "Best " + output + " so far: ([^,]+),"), records);
    EXPECT_EQ(weights_in("out/best.caffemodel"),
              weights_in("out/run_iter_" + std::to_string(2 * best) + ".caffemodel"));
  }
}

TEST(BestWeights, OutlastAResumedRunThatIsWorse) {
  const ScratchFolder folder;
  put_small_job("test_iter: 3 random_seed: 5 keep_best: 'loss'\n");
  train();
  const std::string best = contents("best.caffemodel");
  const std::string worse = "--snapshot=run_iter_12.solverstate --set=max_iter=13,base_lr=50";
  EXPECT_TRUE(mentions(train(worse), {"The best loss so far is"}));
  EXPECT_EQ(contents("best.caffemodel"), best);

  std::filesystem::remove("best.caffemodel");
  train(worse);
  EXPECT_EQ(weights_in("best.caffemodel"), weights_in("run_iter_13.caffemodel"));
}

TEST(BestWeights, AndScoringAreCheckedBeforeTheFirstStep) {
  const ScratchFolder folder;
  put_small_job();
  const auto fault = [](const std::string& settings) {
    const Outcome outcome = run_lungo("check --solver=solver.prototxt --set=" + settings);
    EXPECT_EQ(outcome.status, 1);
    return outcome.err;
  };
  EXPECT_TRUE(mentions(fault("keep_best=loss"), {"needs a test"}));
  EXPECT_TRUE(
      mentions(fault("test_iter=3,keep_best=acuracy"), {"no output `acuracy`", "`accuracy`"}));
  EXPECT_TRUE(mentions(fault("ap_version=11points"), {"`11point`, `MaxIntegral` or `Integral`"}));
  EXPECT_TRUE(mentions(fault("eval_type=detect"), {"no `eval_type` `detect`"}));
}

}  // namespace
}  // namespace lungo::test

// `lungo report`, and the charts that it draws.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <regex>

#include "report/run_record.hpp"
#include "support/detectors.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSteps = R"({"iteration":0,"time":5,"loss":2.5,"lr":0.1,"outputs":{}}
{"iteration":10,"time":6,"loss":null,"lr":0.1,"outputs":{}}
{"iteration":20,"time":7,"loss":0.125,"lr":0.1,"outputs":{}}
)";

class Report : public testing::Test {
 protected:
  static std::string page(const std::string& folder = ".") {
    const Outcome outcome = run_lungo("report " + folder);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return contents(folder + "/report.html");
  }
  ScratchFolder scratch;
};

TEST_F(Report, ShowsAClassifiersImagesAsItsAccuracyCountsThem) {
  put_small_job("test_iter: 11 random_seed: 1");
  const double accuracy = numbers(train("--set=test_batch=1"), R"(accuracy = (\S+))").back();
  const std::vector<TestImage> images = report::RunRecord("run.logs").test_details.images;
  ASSERT_EQ(images.size(), 11);
  for (std::size_t i = 0; i < images.size(); ++i)
    EXPECT_EQ(images[i].ground_truth, fmt::format("class {}", i % 3));
  EXPECT_EQ(std::ranges::count(images, false, &TestImage::is_wrong), std::lround(11 * accuracy));

  for (const char* name : {"db", "net.prototxt", "run_iter_12.caffemodel"}) fs::remove_all(name);
  EXPECT_TRUE(mentions(page(), {"<h1>small</h1>", "12 of 12", "Learning rate", "test/accuracy",
                                "Test images at iteration 12", "Memory by layer"}));
}

TEST_F(Report, ShowsEachFamilyOfDetector) {
  for (const std::string& net : {tiny_ssd(), tiny_yolo(), tiny_mask_rcnn()}) {
    put_detector_job(net);
    train("--set=test_iter=12");
    const TestDetails test = report::RunRecord("run.logs").test_details;
    ASSERT_EQ(test.images.size(), 6);
    EXPECT_EQ(test.images[5].title, "10.png");
    EXPECT_EQ(test.images[5].ground_truth, "1 × red box, 1 × green");
    EXPECT_GE(test.curves.size(), 2);
    EXPECT_TRUE(mentions(page(), {"Precision over recall", "<td class='text'>red box</td>"}));
  }
}

TEST_F(Report, KnowsEachLayersMemory) {
  put_small_job();
  train("--optimize=false");
  const LayerMemory convolution = report::RunRecord("run.logs").details->layers.at(1);
  EXPECT_EQ(convolution.name, "conv");
  EXPECT_EQ(convolution.weights, (5 * 3 * 3 * 3 + 5) * 4);
  EXPECT_EQ(convolution.tops, 4 * 5 * 4 * 4 * 4);
  EXPECT_GE(convolution.in_forward, convolution.tops);
}

TEST_F(Report, LeavesOutImagesThatAreNotOfTheLogsLatestTest) {
  put_small_job("test_iter: 1");
  train();
  put("run.logs/log.jsonl", kSteps);
  EXPECT_EQ(page().find("Test images at"), std::string::npos);
  put("run.logs/run.details", "{");
  EXPECT_TRUE(mentions(run_lungo("report .").err, {"warning", "run.details"}));
}

TEST_F(Report, ReadsALogHoweverItWasSavedOrCut) {
  put("a.logs/log.jsonl", kSteps);
  const std::string plain = page();
  EXPECT_TRUE(mentions(plain, {"0.125 at iteration 20", "10: not finite"}));
  put("a.logs/log.jsonl", "\xEF\xBB\xBF" + std::regex_replace(kSteps, std::regex("\n"), "\r\n"));
  EXPECT_EQ(page(), plain);
  put("a.logs/log.jsonl", std::string(kSteps) + kSteps + R"({"iteration":30,"ti)");
  EXPECT_EQ(page(), plain);
  put("a.logs/log.jsonl", "");
  EXPECT_TRUE(mentions(page(), {"nothing is logged yet"}));
}

TEST_F(Report, TakesTheLatestRunBelowTheFolder) {
  put("run/old.logs/log.jsonl", "");
  fs::last_write_time("run/old.logs/log.jsonl",
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  put("run/snapshots/new.logs/log.jsonl", kSteps);
  EXPECT_TRUE(mentions(page("run"), {"new.logs"}));
  EXPECT_TRUE(mentions(page("run/old.logs"), {"old.logs"}));
  EXPECT_EQ(run_lungo("report run --out=elsewhere").out, "elsewhere/report.html\n");
  EXPECT_EQ(contents("elsewhere/report.html"), contents("run/report.html"));
}

TEST_F(Report, RefusesWhatIsNoRun) {
  const auto refusal = [](const std::string& folder) {
    const Outcome outcome = run_lungo("report " + folder);
    EXPECT_EQ(outcome.status, 1);
    return outcome.err;
  };
  EXPECT_TRUE(mentions(refusal("."), {"no log of a run", "train first"}));
  EXPECT_TRUE(mentions(refusal("absent"), {"`absent` does not exist"}));
  for (const char* line : {"[]", "text", R"({"iteration":1e99,"time":0,"outputs":{}})",
                           R"({"iteration":1,"time":0,"test_net":-1,"outputs":{}})"}) {
    put("a.logs/log.jsonl", fmt::format("{}{}\n", kSteps, line));
    EXPECT_TRUE(mentions(refusal("."), {"log.jsonl:4", "remove the line"}));
  }
  EXPECT_TRUE(mentions(refusal("a.logs/log.jsonl"), {"is text, not a .caffemodel"}));
}

TEST(Charts, StaySmallAndKeepAPeak) {
  report::Series series;
  for (int x = 0; x < 100'000; ++x) series.points.push_back({1.0 * x, x == 50'001 ? 10.0 : 0.0});
  const std::string drawn = report::draw({.series = {series}}).str();
  EXPECT_LT(drawn.size(), 20'000);
  EXPECT_TRUE(mentions(drawn, {"L290.0 10.0"}));  // The middle of the top edge.
}

TEST(Charts, PlaceAnyValues) {
  using Range = report::Chart::Range;
  const std::vector<std::vector<double>> cases = {
      {0},           {-3, -3},       {NAN},     {1e-320, 1}, {1e-320, 2e-320},
      {-3e38, 3e38}, {1, 1 + 1e-12}, {1e308, 1}};
  for (const std::vector<double>& values : cases) {
    report::Series series;
    for (const double y : values) series.points.push_back({1.0 * std::ssize(series.points), y});
    for (const Range range : {Range::kFromZero, Range::kFittedOrLogarithmic}) {
      const std::string drawn = report::draw({.range = range, .series = {series}}).str();
      EXPECT_TRUE(matches(drawn, R"((nan|inf))").empty()) << drawn;
      for (const double y : numbers(drawn, "cy='([^']*)'"))
        EXPECT_TRUE(y >= 10 && y <= 238) << drawn;
    }
  }
}

}  // namespace
}  // namespace lungo::test

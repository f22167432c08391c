// The analysis of mistakes, from detections alone.
#include "eval/analysis/analysis.hpp"

#include "eval/analysis/metrics.hpp"
#include "lungo/random.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

using namespace analysis;

Box recorded_box(const Json& row) {
  const auto at = [&](int i) { return row[i].get<double>(); };
  return {static_cast<float>(at(1)), static_cast<float>(at(2)), static_cast<float>(at(1) + at(3)),
          static_cast<float>(at(2) + at(4))};
}

Evidence evidence_of(std::vector<TestedImage> images) {
  for (std::size_t i = 0; i < images.size(); ++i) {
    images[i].name = std::to_string(i);
    std::ranges::stable_sort(images[i].found, std::greater(), &Found::score);
  }
  const Metric metric = coco_box_metric(images);
  return {true, {}, std::move(images), {metric}};
}

// tests/peers/record_analysis.py has made it, with pycocotools and the TIDE paper's own program.
TEST(Analysis, AgreesWithOtherProgramsOnRecordedDetections) {
  const char* other = std::getenv("LUNGO_ANALYSIS_RECORD");
  const Json record = Json::parse(
      contents(other != nullptr ? other : source_path("tests/eval/recorded_analysis.json")));
  std::vector<TestedImage> images;
  for (const Json& one : record["images"]) {
    TestedImage& image = images.emplace_back();
    for (const Json& row : one["labels"]) image.labels.push_back({row[0], recorded_box(row)});
    for (const Json& row : one["found"]) image.found.push_back({row[0], row[5], recorded_box(row)});
  }
  const Analysis ours(evidence_of(images), std::vector<float>(100, record["threshold"]));

  for (const LostAp::Kind& kind : ours.lost->kinds) {
    EXPECT_EQ(kind.count, record["errors"][kind.key]["count"]) << kind.key;
    EXPECT_NEAR(kind.gain, record["errors"][kind.key]["gain"], 1e-4) << kind.key;
  }
  ASSERT_EQ(ours.classes.size(), record["classes"].size());
  for (const ClassAnalysis& one : ours.classes) {
    const Json& theirs = record["classes"][std::to_string(one.label)];
    EXPECT_NEAR(one.best.f1(), theirs["best_f1"], 1e-9);
    EXPECT_GT(one.best.threshold, theirs["best_between"][0]);
    EXPECT_LE(one.best.threshold, theirs["best_between"][1]);
    EXPECT_NEAR(one.in_use.precision(), theirs["precision"], 1e-9);
    EXPECT_NEAR(one.by_threshold[30].recall(), theirs["recall"], 1e-9);
    for (int i = 0; i <= 100; ++i)
      EXPECT_NEAR(one.precisions[i], theirs["precision_by_recall"][i], 1e-6);
  }
  Json cells;
  for (const auto& [cell, count] : ours.confusion)
    cells.push_back({cell.first, cell.second, count});
  EXPECT_EQ(cells, record["confusion"]);
  // The two draw other sets, so the ends agree only to a twentieth of the width.
  const Interval& interval = ours.intervals[0];
  EXPECT_NEAR(interval.value, record["interval"]["value"], 1e-6);
  EXPECT_NEAR(interval.low, record["interval"]["low"], (interval.high - interval.low) / 20);
  EXPECT_NEAR(interval.high, record["interval"]["high"], (interval.high - interval.low) / 20);
}

// Five objects in a row in each. The net finds each but the share that it `overlooks`.
std::vector<TestedImage> rows_of_objects(int seed, float overlooks) {
  std::vector<TestedImage> images(60, {.width = 500, .height = 400});
  Index draw = 0;
  for (TestedImage& image : images) {
    for (int i = 0; i < 5; ++i) {
      const Box box = Box::around(50 + 100 * static_cast<float>(i), 50, 60, 60);
      image.labels.push_back({1 + i % 2, box});
      if (Random(seed).uniform(draw++) < overlooks) continue;
      image.found.push_back(
          {1 + i % 2, 0.6F + 0.3F * Random(seed).uniform(draw++), box.shifted(1, 1)});
      image.found.push_back({2 - i % 2, 0.05F * Random(seed).uniform(draw++), box.shifted(0, 90)});
    }
  }
  return images;
}

TEST(Analysis, SuspectsEachKindOfWrongLabelAndNoOther) {
  std::vector<TestedImage> images = rows_of_objects(1, 0);
  images[3].labels[0].label = 2;
  images[5].labels[1].box = images[5].labels[1].box.shifted(0, 30);
  images[7].labels.pop_back();
  images[9].labels.push_back({1, {0, 300, 60, 360}});
  images[11].labels[0] = {1, {0, 0, 100, 100}, LabelledBox::Kind::kCrowd};
  images[13].found.push_back({1, 0.7F, images[13].labels[0].box});  // The net's own duplicate.
  const Analysis result(evidence_of(images), {});
  std::map<Index, std::string> said;
  for (const Suspect& one : result.suspects) said[one.image] += one.describe({"", "cat", "dog"});
  EXPECT_EQ(said, (std::map<Index, std::string>{{3, "labelled dog, looks like cat"},
                                                {5, "dog with a box that is off"},
                                                {7, "cat without a label"},
                                                {9, "labelled cat, and none is seen"}}));
  EXPECT_EQ(result.worst[0].image, 5);  // A miss and a false alarm.
}

TEST(Analysis, AClassThatIsNeverFoundIsAllMisses) {
  std::vector<TestedImage> images = rows_of_objects(1, 0);
  for (TestedImage& image : images)
    std::erase_if(image.found, [](const Found& one) { return one.label == 2; });
  const Analysis result(evidence_of(images), {});
  EXPECT_DOUBLE_EQ(result.lost->ap, 0.5);
  EXPECT_DOUBLE_EQ(result.lost->kinds.back().gain, 0.5);
  EXPECT_TRUE(result.suspects.empty());
}

TEST(Analysis, TellsADifferenceFromNoiseOnTheSameImagesOnly) {
  const Evidence base = evidence_of(rows_of_objects(1, 0.2F));
  EXPECT_FALSE(differences_of(base, evidence_of(rows_of_objects(2, 0.2F)))->at(0).excludes_zero());
  EXPECT_GT(differences_of(base, evidence_of(rows_of_objects(2, 0.05F)))->at(0).low, 0);

  Evidence reversed = base;
  std::ranges::reverse(reversed.images);
  reversed.metrics = {coco_box_metric(reversed.images)};
  const Interval none = differences_of(base, reversed)->at(0);
  EXPECT_NEAR(none.high - none.low, 0, 1e-12);
  reversed.images[0].labels.back().box.xmin += 3;
  EXPECT_FALSE(differences_of(base, reversed));
  reversed.images[0].labels.pop_back();
  EXPECT_FALSE(differences_of(base, reversed));
}

TEST(Thresholds, AreAClassesOwnOnlyWhereTheTestCanTell) {
  const auto judged = [](Index objects, Index found, float right, float wrong) {
    JudgedClass one{std::vector<JudgedDetection>(found, {right, true}), objects};
    one.detections.insert(one.detections.end(), 50, {wrong, false});
    return one;
  };
  const std::vector<float> thresholds = best_thresholds({{1, judged(40, 40, 0.75F, 0.5F)},
                                                         {2, judged(3, 3, 1, 0.125F)},
                                                         {4, judged(40, 1, 0.0625F, 0)}});
  EXPECT_EQ(thresholds, (std::vector<float>(5, 0.625F)));
  EXPECT_EQ(
      best_thresholds({{1, judged(40, 40, 0.75F, 0.5F)}, {2, judged(20, 20, 0.25F, 0.125F)}})[2],
      0.1875F);
  EXPECT_EQ(best_thresholds({{1, judged(40, 1, 0.0625F, 0)}})[1], kDefaultThreshold);
  // No threshold parts equal scores.
  EXPECT_EQ(best_operating_point(judged(10, 10, 0.5F, 0.5F)).given, 60);
}

}  // namespace
}  // namespace lungo::test

#include <nlohmann/json.hpp>

#include "data/class_names.hpp"
#include "data/database.hpp"
#include "data/detection.hpp"
#include "support/testing.hpp"

namespace lungo::test {
namespace {

using Json = nlohmann::ordered_json;

CocoInstance instance_of(const Json& found, const std::vector<std::string>& category_ids) {
  const auto id = std::find(category_ids.begin(), category_ids.end(), found["category_id"].dump());
  CocoInstance instance{.label = static_cast<int>(id - category_ids.begin()),
                        .score = found["score"]};
  if (found.contains("bbox")) {
    instance.xywh = found["bbox"].get<std::array<double, 4>>();
    instance.area = instance.xywh[2] * instance.xywh[3];
  } else {
    const Json& runs = found["segmentation"];
    instance.mask =
        Mask::from_compressed(runs["counts"].get<std::string>(), runs["size"][1], runs["size"][0]);
    instance.area = static_cast<double>(instance.mask->area());
  }
  return instance;
}

TEST(CocoScore, GivesTheFiguresOfCocosOwnTools) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  const std::string folder = shared_path("data/coco-sample/");
  ASSERT_EQ(run_lungo("convert --shuffle " + folder + "instances.json db").status, 0);
  const Database database("db");
  const std::vector<std::string> category_ids = category_ids_of("db");
  for (const std::string kind : {"bbox", "segm"}) {
    const Json all = Json::parse(contents(folder + "detections_" + kind + ".json"));
    CocoScorer scorer;
    for (Index i = 0; i < database.size(); ++i) {
      const AnnotatedRecord record = parse_annotations(database.record(i).value);
      std::vector<CocoInstance> detections;
      for (const Json& found : all) {
        if (found["image_id"].dump() == record.image_id)
          detections.push_back(instance_of(found, category_ids));
      }
      scorer.add_image(std::stod(record.image_id),
                       coco_objects(record, {record.width, record.height}, kind == "segm"),
                       detections);
    }
    const CocoResult result = scorer.result();
    const Json expected = Json::parse(contents(folder + "expected.json"))[kind]["stats"];
    ASSERT_EQ(expected.size(), result.figures.size());
    auto figure = result.figures.begin();
    for (const Json& value : expected) {
      EXPECT_NEAR(figure->value, value.get<double>(), 1e-6) << kind << " " << figure->key;
      ++figure;
    }
  }
}

TEST(CocoScore, PassesOverCrowdsAndSizesWithoutObjects) {
  CocoScorer scorer;
  scorer.add_image(1,
                   {{.label = 1, .xywh = {0, 0, 10, 10}, .area = 100},
                    {.label = 1, .xywh = {50, 0, 100, 100}, .area = 1e4, .crowd = true}},
                   {{.label = 1, .xywh = {60, 0, 5, 5}, .area = 25, .score = 0.9},
                    {.label = 1, .xywh = {20, 0, 5, 5}, .area = 25, .score = 0.8},
                    {.label = 1, .xywh = {0, 0, 10, 7.2}, .area = 72, .score = 0.7}});
  const CocoResult result = scorer.result();
  std::vector<double> values;
  for (const CocoResult::Figure& figure : result.figures)
    values.push_back(std::round(figure.value * 1e6) / 1e6);
  EXPECT_EQ(values, (std::vector<double>{0.25, 0.5, 0, 0.25, -1, -1, 0, 0.5, 0.5, 0.5, -1, -1}));
  EXPECT_EQ(result.classes.at(1).objects, 1);
}

// torchvision's paste_masks_in_image gives these pixels.
TEST(SoftMask, IsPastedIntoItsBox) {
  const SoftMask mask{2, {1, 0, 0.9F, 1}};
  EXPECT_EQ(mask.pasted({1, 0.5F, 6, 5}, 7, 5).pixels(),
            (std::vector<std::uint8_t>{0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 1,
                                       0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0}));
  EXPECT_EQ((SoftMask{1, {0}}.pasted({0, 0, 3, 2}, 3, 2)), (Mask{3, 2, {6}}));
}

}  // namespace
}  // namespace lungo::test

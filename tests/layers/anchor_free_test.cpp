// What the anchor-free layers do beyond the cases that ultralytics_test.cpp records.
#include <fmt/core.h>

#include "data/detection.hpp"
#include "support/detectors.hpp"
#include "support/nets.hpp"
#include "support/training.hpp"

namespace lungo::test {
namespace {

// One level of 2x2 cells, each of which predicts its own square and a score of a half for 2
// classes.
class FourCells {
 public:
  explicit FourCells(const std::vector<float>& labels)
      : net_(fmt::format(R"(
          force_backward: true
          layer {{ name: "in" type: "Input" top: ["boxes", "scores", "label"] input_param {{
                  shape {{ dim: [1, 4, 2, 2] }} shape {{ dim: [1, 2, 2, 2] }} shape {{ dim: [1, 1, {}, 8] }} }} }}
          layer {{ name: "targets" type: "TaskAlignedTargets" bottom: ["boxes", "scores", "label"]
                  top: "targets" task_aligned_param {{ least_side: 0 }} }}
          layer {{ name: "class" type: "AlignedClassLoss" bottom: ["scores", "targets"] top: "class" }}
          layer {{ name: "box" type: "AlignedBoxLoss" bottom: ["boxes", "targets"] top: "box" }})",
                         labels.size() / 8),
             {.state = {Phase::kTrain}, .backward = true, .keep = {"targets"}}) {
    net_.write("boxes", std::vector<float>(16, 0.5F));
    net_.write("scores", std::vector<float>(8, 0));
    net_.write("label", labels);
    net_->forward();
    net_->check_labels();
  }
  std::vector<float> operator[](const std::string& blob) const { return net_.read(blob); }

 private:
  TestNet net_;
};

TEST(AnchorFree, ABatchWithoutObjectsHasOnlyNegatives) {
  const FourCells cells(std::vector<float>(8, -1));
  EXPECT_NEAR(cells["class"].at(0), 8 * std::log(2), 1e-5);
  EXPECT_EQ(cells["box"].at(0), 0);
}

TEST(AnchorFree, ACrowdIsNeitherAnObjectNorANegativeOfItsClass) {
  const FourCells cells({0, 2, 0, 0, 0, 0.5F, 0.5F, 0, 0, 1, 0, 0.5F, 0, 1, 1, 2});
  const std::vector<float> targets = cells["targets"];
  EXPECT_TRUE(
      all_near({targets.begin(), targets.begin() + 7}, {0, 1, 1, 0.5, 0.5, 0.5, 0.5}, 1e-5));
  EXPECT_EQ((std::vector{targets[7], targets[14], targets[21]}), (std::vector<float>{-2, -1, -2}));
  EXPECT_NEAR(cells["class"].at(0), 6 * std::log(2), 1e-5);
  EXPECT_NEAR(cells["box"].at(0), 0, 1e-5);
}

TEST(AnchorFree, ALabelBeyondTheClassesNamesItsRecord) {
  EXPECT_TRUE(mentions(error_of([] {
                         FourCells({0, 3, 0, 0, 0, 1, 1, 0});
                       }),
                       {"label 3", "the classes are 1 to 2"}));
  const ScratchFolder scratch;
  std::string net = tiny_anchor_free();
  put_detector_job(net.replace(net.find("channels: 2 "), 12, "channels: 1 "));
  EXPECT_TRUE(mentions(try_training().err, {"of `db` has an object with label 2"}));
}

TEST(AnchorFree, MosaicsEndAtTheirShareOfTheRun) {
  const ScratchFolder scratch;
  put_detector_job(tiny_anchor_free());
  const auto losses = [](const std::string& settings) {
    return numbers(train("--set=base_lr=0,display=1,max_iter=4,zoom=0,shift=0," + settings),
                   R"(loss_class = (\S+))");
  };
  const std::vector<double> always = losses("mosaic_until=1");
  const std::vector<double> early = losses("mosaic_until=0.3");
  ASSERT_GE(early.size(), 4U);
  EXPECT_EQ(early[1], always[1]);
  EXPECT_NE(early[2], always[2]);
  EXPECT_EQ(losses("mosaic_until=0.3,image_cache=0"), early);
}

TEST(AnchorFree, AMaskKeepsItsPlaceWhenItsBoxIsCutToTheImage) {
  // The image is the lower half of the input, and the mask is the lowest quarter of the box.
  const std::vector<float> row = {0, 1, 0.9F, 0, 0, 1, 1};
  std::vector<float> mask(64);
  std::fill(mask.begin() + 48, mask.end(), 1);
  const Detection found = detections_in({row, mask, 8}, 0, {{0, 0.5F, 1, 1}}, {80, 40}).at(0);
  EXPECT_EQ(found.box, (Box{0, 0, 80, 40}));
  EXPECT_NEAR(found.mask.value_or(SoftMask{}).pasted(found.box, 80, 40).bounds().ymin, 20, 1);
}

}  // namespace
}  // namespace lungo::test

// Coding, matching, NMS and average precision, against slow and plain versions.
#include <gtest/gtest.h>

#include "boxes/average_precision.hpp"
#include "boxes/coding.hpp"
#include "boxes/matching.hpp"
#include "boxes/nms.hpp"
#include "lungo/random.hpp"

namespace lungo::test {
namespace {

// On a coarse grid, so that there are many ties.
std::vector<Box> some_boxes(Index count, Random random) {
  std::vector<Box> boxes;
  for (Index i = 0; i < count; ++i) {
    const auto draw = [&](int which, Index end) {
      return static_cast<float>(random.below(4 * i + which, end));
    };
    boxes.push_back(Box{0, 0, 1 + draw(0, 4), 1 + draw(1, 4)}.shifted(draw(2, 12), draw(3, 12)));
  }
  return boxes;
}

TEST(BoxCoding, DecodesWhatItEncodes) {
  const Offsets variances{0.1F, 0.2F, 0.3F, 0.4F};
  const std::vector<Box> boxes = some_boxes(50, Random(1));
  for (const BoxCode code : {BoxCode::kCorner, BoxCode::kCornerSize, BoxCode::kCentreSize}) {
    for (std::size_t i = 1; i < boxes.size(); ++i) {
      const Offsets offsets = encode_box(code, boxes[i - 1], variances, boxes[i]);
      EXPECT_GT(iou(decode_box(code, boxes[i - 1], variances, offsets.data()), boxes[i]), 0.9999);
    }
  }
  const Offsets huge{0, 0, 1e9F, 1e9F};
  EXPECT_TRUE(
      std::isfinite(decode_box(BoxCode::kCentreSize, boxes[0], variances, huge.data()).area()));
}

TEST(BoxMatching, JoinsTheBestFreePairFirst) {
  for (int seed = 0; seed < 20; ++seed) {
    const std::vector<Box> candidates = some_boxes(40, Random(seed));
    const std::vector<Box> ground_truths = some_boxes(seed * 3, Random(seed + 100));
    std::vector<int> wanted(ground_truths.size(), kUnmatched);
    for (std::size_t round = 0; round < ground_truths.size(); ++round) {
      float best = 0;
      std::pair<int, std::size_t> pair;
      for (int i = 0; i < std::ssize(candidates); ++i) {
        if (std::count(wanted.begin(), wanted.end(), i) > 0) continue;
        for (std::size_t j = 0; j < ground_truths.size(); ++j) {
          if (wanted[j] != kUnmatched || iou(candidates[i], ground_truths[j]) <= best) continue;
          best = iou(candidates[i], ground_truths[j]);
          pair = {i, j};
        }
      }
      if (best > 0) wanted[pair.second] = pair.first;
    }
    std::vector<Candidate> list;
    list.reserve(candidates.size());
    for (const Box& box : candidates) list.push_back({box});
    std::vector<Pairing> pairings(ground_truths.size());
    const auto box_of = [&](int object) { return ground_truths[object]; };
    const Matcher<decltype(box_of)> matcher{list.data(), std::ssize(list), 0,
                                            3 * seed,    box_of,           pairings.data()};
    matcher.find_nearest(Block());
    matcher.pair_off(Block());
    std::vector<int> partners(ground_truths.size(), kUnmatched);
    for (int i = 0; i < std::ssize(list); ++i) {
      if (list[i].box.empty()) partners.at(list[i].object) = i;
    }
    EXPECT_EQ(partners, wanted) << seed;
  }
}

TEST(BoxNms, KeepsWhatNoBetterBoxOfItsLabelOverlaps) {
  const std::vector<Box> boxes = some_boxes(600, Random(2));
  std::vector<ScoredBox> all;
  for (int i = 0; i < std::ssize(boxes); ++i) {
    all.push_back({static_cast<float>(Random(3).below(i, 50)), i % 2, i, boxes[i]});
  }
  const std::vector<ScoredBox> kept = suppress(all, {0.4F});
  ASSERT_GT(kept.size(), 150U);
  for (const ScoredBox& box : all) {
    bool stays = false;
    bool beaten = false;
    for (const ScoredBox& other : kept) {
      const bool better =
          other.score > box.score || (other.score == box.score && other.index < box.index);
      stays |= other.index == box.index;
      beaten |= other.label == box.label && better && iou(other.box, box.box) > 0.4F;
    }
    EXPECT_NE(stays, beaten) << box.index;
  }
  EXPECT_EQ(suppress(all, {.threshold = 1, .top_k = 7}).size(), 14U);
  EXPECT_EQ(suppress(all, {.threshold = 0.4F, .most_kept = 5})[4].index, kept[4].index);
  EXPECT_TRUE(suppress({}, {}).empty());
}

TEST(AveragePrecision, FollowsEachConvention) {
  // The precisions are 1, 1/2 and 3/5, at the recalls 1/4, 2/4 and 3/4.
  const std::vector<JudgedDetection> found = {
      {2, true}, {5, false}, {9, true}, {1, true}, {4, false}};
  EXPECT_NEAR(average_precision(found, 4, ApVersion::kIntegral), 2.1 / 4, 1e-12);
  EXPECT_NEAR(average_precision(found, 4, ApVersion::kMaxIntegral), 2.2 / 4, 1e-12);
  EXPECT_NEAR(average_precision(found, 4, ApVersion::kElevenPoint), (3 + 5 * 0.6) / 11, 1e-12);
  EXPECT_EQ(average_precision({}, 4, ApVersion::kElevenPoint), 0);
  EXPECT_EQ(average_precision({{1, false}}, 0, ApVersion::kIntegral), 0);
}

TEST(AveragePrecision, PassesOverDifficultObjectsAndCrowds) {
  const Box object{0, 0, 2, 2};
  const Box difficult{3, 3, 5, 5};
  const std::vector<LabelledBox> objects = {{object},
                                            {difficult, LabelledBox::Kind::kIgnored},
                                            {{10, 10, 30, 30}, LabelledBox::Kind::kCrowd}};
  const std::vector<Box> detections = {object, object, difficult, {11, 11, 13, 13}, {7, 7, 11, 11}};
  const std::vector<Verdict> wanted = {Verdict::kRight, Verdict::kWrong, Verdict::kIgnored,
                                       Verdict::kIgnored, Verdict::kWrong};
  EXPECT_EQ(judge_detections(detections, objects, 0.5F), wanted);
}

}  // namespace
}  // namespace lungo::test

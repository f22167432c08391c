#include "video/tracker.hpp"

#include <set>

#include "lungo/random.hpp"
#include "support/testing.hpp"
#include "video/assignment.hpp"
#include "video/video.hpp"

namespace lungo::test {
namespace {

using video::Sighting;
using video::Tracker;
using Ids = std::vector<std::optional<Index>>;

double most_gain(const std::vector<std::vector<float>>& gains, std::size_t row, unsigned taken) {
  if (row == gains.size()) return 0;
  double most = most_gain(gains, row + 1, taken);
  for (std::size_t column = 0; column < gains[row].size(); ++column) {
    if ((taken >> column & 1) == 0)
      most = std::max(most, gains[row][column] + most_gain(gains, row + 1, taken | 1U << column));
  }
  return most;
}

TEST(Assignment, GainsAsMuchAsTheBestOfAllPairings) {
  for (int seed = 0; seed < 300; ++seed) {
    const Random random(seed);
    std::vector gains(1 + random.below(0, 5), std::vector<float>(random.below(1, 6)));
    Index draw = 2;
    for (auto& row : gains)
      std::ranges::generate(row, [&] { return static_cast<float>(random.below(draw++, 12) - 4); });
    const std::vector<int> columns = video::best_pairing(gains);
    double sum = 0;
    std::set<int> used;
    for (std::size_t row = 0; row < gains.size(); ++row) {
      if (columns[row] == video::kUnpaired) continue;
      sum += gains[row][columns[row]];
      EXPECT_TRUE(used.insert(columns[row]).second);
    }
    EXPECT_EQ(sum, most_gain(gains, 0, 0)) << seed;
  }
}

Sighting sighting_at(float x, float y, bool is_sure = true) {
  return {Box::around(x, y, 40, 40), 1, is_sure ? 0.9F : 0.2F, is_sure};
}

TEST(Tracker, KeepsTwoApartThatAreFoundAsOneWhileTheyCross) {
  Tracker tracker(25);
  for (int frame = 0; frame < 80; ++frame) {
    const auto moved = 2 * static_cast<float>(frame);
    const std::vector<Sighting> both = {sighting_at(moved, 50), sighting_at(160 - moved, 55)};
    if (iou(both[0].box, both[1].box) > 0.25F) {
      tracker.follow(frame,
                     std::vector<Sighting>{{enclosure(both[0].box, both[1].box), 1, 0.8F, true}});
    } else {
      EXPECT_EQ(tracker.follow(frame, both), (Ids{1, 2})) << frame;
    }
  }
}

TEST(Tracker, AnUnsureDetectionKeepsATrackAndStartsNone) {
  Tracker tracker(25);
  for (int frame = 0; frame < 60; ++frame) {
    const std::vector seen = {sighting_at(static_cast<float>(frame), 50, frame < 5),
                              sighting_at(300, 50, false)};
    EXPECT_EQ(tracker.follow(frame, seen), (Ids{1, std::nullopt}));
  }
}

TEST(Tracker, WaitsASecondForWhatIsLostAndGivesAFlickerNoId) {
  Tracker tracker(25);
  const auto at = [&](Index frame, bool is_seen) {
    return tracker.follow(
        frame, std::vector(is_seen ? 1 : 0, sighting_at(3 * static_cast<float>(frame), 50)));
  };
  for (Index frame = 0; frame < 40; ++frame) at(frame, frame < 20);
  EXPECT_EQ(at(40, true), Ids{1});
  EXPECT_EQ(at(55, true), Ids{1});  // As when a camera's frames are dropped.
  for (Index frame = 56; frame < 90; ++frame) at(frame, false);
  EXPECT_EQ(at(90, true), Ids{std::nullopt});
  at(91, false);
  EXPECT_EQ(at(92, true), Ids{std::nullopt});
  EXPECT_EQ(at(93, true), Ids{2});
}

TEST(VideoSource, IsShownWithoutItsSecrets) {
  EXPECT_EQ(video::shown_name("RTSP://me:secret@door:554/live/secret?key=secret"),
            "RTSP://door:554");
  EXPECT_EQ(video::shown_name("rtsp://me:se@cr/e?t@door/main"), "rtsp://camera");
  EXPECT_EQ(video::shown_name("http://door:80/a.ts?pwd=my@secret"), "http://camera");
  EXPECT_EQ(video::shown_name("https://store/secret/a.mp4?key=secret"), "https://store/a.mp4");
  EXPECT_EQ(video::shown_name("clips/a@b?.mp4"), "clips/a@b?.mp4");
}

}  // namespace
}  // namespace lungo::test

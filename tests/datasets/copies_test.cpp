// Finding the copies of an image, and nothing else.
#include "datasets/copies/copies.hpp"

#include <fmt/core.h>

#include <atomic>
#include <filesystem>
#include <set>

#include "data/fixtures.hpp"
#include "support/json.hpp"

namespace lungo::test {
namespace {

using namespace datasets;

Image blobs_of_seed(int seed) {
  return resized(noise(8, 6, 3, seed), 128, 96);
}

Image through_jpeg(const Image& image, int quality) {
  return decode_image(encode_jpeg(image, quality), 3).image;
}

Image with_spot(Image image, int left, int top, std::array<std::uint8_t, 3> colour) {
  constexpr int kSide = 8;
  for (int y = top; y < top + kSide; ++y) {
    for (int x = left; x < left + kSide; ++x) std::ranges::copy(colour, image.row(y) + 3 * x);
  }
  return image;
}

struct Grouping {
  std::vector<Index> firsts;
  Index decoded = 0;
};

Grouping grouping_of(const std::vector<Image>& images) {
  std::vector<Fingerprint> prints;
  std::vector<ImageIdentity> identities;
  prints.reserve(images.size());
  for (const Image& image : images)
    identities.push_back({&prints.emplace_back(fingerprint_of(image))});
  std::atomic<Index> decoded = 0;
  const auto decode = [&](Index i) {
    ++decoded;
    return images[i];
  };
  std::vector<Index> firsts = group_copies(identities, decode, 2);
  return {std::move(firsts), decoded};
}

TEST(Copies, AreResizedCompressedOrGrey) {
  const Image photo = blobs_of_seed(1);
  EXPECT_EQ(
      grouping_of({blobs_of_seed(2), photo, photo, through_jpeg(photo, 30), resized(photo, 64, 48),
                   through_jpeg(resized(photo, 200, 200), 60),
                   with_channels(with_channels(photo, 1), 3), blobs_of_seed(3), upright(photo, 2)})
          .firsts,
      (std::vector<Index>{0, 1, 1, 1, 1, 1, 1, 7, 8}));
}

TEST(Copies, AreNotOneSceneWithAnotherSmallObject) {
  const Image scene = blobs_of_seed(1);
  const Image red = with_spot(scene, 8, 8, {0, 0, 255});
  // As bright as the red.
  const Image green = with_spot(scene, 8, 8, {0, 130, 0});
  EXPECT_EQ(grouping_of({scene, red, green, with_spot(scene, 100, 60, {0, 0, 255}),
                         through_jpeg(green, 80)})
                .firsts,
            (std::vector<Index>{0, 1, 2, 3, 2}));
}

TEST(Copies, OfTinyImagesHaveTheSamePixels) {
  const Image icon = resized(blobs_of_seed(1), 32, 24);
  EXPECT_EQ(grouping_of({icon, through_jpeg(icon, 95), icon}).firsts,
            (std::vector<Index>{0, 1, 0}));
}

TEST(Copies, TakeBoundedWorkWhereEveryImageIsLikeEveryOther) {
  const Image scene = blobs_of_seed(1);
  std::vector<Image> frames;
  for (int i = 0; i < 180; ++i)
    frames.push_back(with_spot(scene, i % 15 * 8, i / 15 * 8, {255, 255, 255}));
  const Grouping grouping = grouping_of(frames);
  EXPECT_GT(std::set(grouping.firsts.begin(), grouping.firsts.end()).size(), 170);
  EXPECT_GT(grouping.decoded, 0);
  EXPECT_LT(grouping.decoded, 6 * 180);
}

TEST(Copies, RoboflowNamesItsVariantsAfterThePhoto) {
  EXPECT_EQ(roboflow_photo_of("train/a_1_jpg.rf.08f5.jpg"), "a_1");
  EXPECT_EQ(roboflow_photo_of("a_1_JPEG.rf.08f5_jpg.rf.77.jpg"), "a_1");
  EXPECT_EQ(roboflow_photo_of("a_1.rf.08f5.jpg"), "a_1");
  EXPECT_EQ(roboflow_photo_of("a.rf.d/1.jpg"), "");
}

TEST(Copies, TwentyPlantedInBccdAreFoundAndNothingElse) {
  LUNGO_NEEDS_SHARED();
  const ScratchFolder scratch;
  copy_shared("data/bccd");
  std::set<std::filesystem::path> photos;
  for (const auto& entry : std::filesystem::directory_iterator("JPEGImages"))
    photos.insert(entry.path());
  std::filesystem::remove_all("ImageSets");

  using Group = std::set<std::string>;
  std::set<Group> planted;
  for (int n = 0; n < 20; ++n) {
    const std::filesystem::path& photo = *std::next(photos.begin(), Index{18} * n);
    const Image image = decode_image(contents(photo)).image;
    const std::string forms[] = {contents(photo), encode_jpeg(image, 25), encode_png(image),
                                 encode_jpeg(resized(image, 160, 120), 70),
                                 encode_jpeg(resized(image, 1000, 750), 50)};
    const std::string copy = put(fmt::format("JPEGImages/new{}.jpg", n), forms[n % 5]);
    put(fmt::format("Annotations/new{}.xml", n),
        contents("Annotations/" + photo.stem().string() + ".xml"));
    planted.insert({"./" + photo.string(), "./" + copy});
  }
  const Json result = json_of("inspect .");
  std::set<Group> found;
  for (const Json& finding : result["findings"]) {
    EXPECT_NE(finding["kind"], "leaks");
    if (finding["kind"] != "copies") continue;
    for (const Json& one : finding["cases"]) found.insert(one["files"].get<Group>());
  }
  EXPECT_EQ(found, planted);
}

}  // namespace
}  // namespace lungo::test

// What the runtime does to pixels without OpenCV, and a classifier's augmentation.
#include <set>

#include "data/augment/filters.hpp"
#include "data/augment/photo.hpp"
#include "fixtures.hpp"

namespace lungo::test {
namespace {

using augment::Rectangle;
using augment::Resize;

TEST(Pixels, ResizeToTheVeryBytesThatOpenCvGives) {
  for (int seed = 0; seed < 200; ++seed) {
    augment::Draws draws{Random(seed)};
    const auto side = [&](int most) { return 1 + static_cast<int>(draws.below(most)); };
    const Image image = noise(side(150), side(40), seed % 3 == 0 ? 1 : 3, seed);
    Rectangle part{0, 0, image.width, image.height};
    if (seed % 2 == 0)
      part = {image.width / 3, image.height / 4, side(image.width - image.width / 3),
              side(image.height - image.height / 4)};
    const augment::Size size = seed % 5 == 0
                                   ? augment::Size{(part.width + 1) / 2, (part.height + 1) / 2}
                                   : augment::Size{side(200), side(50)};
    EXPECT_EQ(
        augment::resampled(image, part, size).pixels,
        augment::resampled_by_opencv(image, part, size, Resize::Interpolation::kLinear).pixels)
        << seed;
  }
}

TEST(Pixels, PadInEachWay) {
  Image row(3, 1, 1);
  row.pixels = {1, 2, 3};
  const auto padded_by = [&](Resize::Padding padding) {
    return augment::padded(row, 4, 0, {9, 1}, {.padding = padding, .pad_values = {7}}).pixels;
  };
  using PixelRow = std::vector<std::uint8_t>;
  EXPECT_EQ(padded_by(Resize::Padding::kConstant), (PixelRow{7, 7, 7, 7, 1, 2, 3, 7, 7}));
  EXPECT_EQ(padded_by(Resize::Padding::kMirrored), (PixelRow{1, 2, 3, 2, 1, 2, 3, 2, 1}));
  EXPECT_EQ(padded_by(Resize::Padding::kNearest), (PixelRow{1, 1, 1, 1, 1, 2, 3, 3, 3}));
}

TEST(Pixels, GoToPlanesAndBackAndFlip) {
  for (const int width : {1, 21, 64, 131}) {
    Image image = noise(width, 3, 3, width);
    const std::string planes = planes_of(image);
    for (int i = 0; i < width * 9; ++i)
      ASSERT_EQ(static_cast<std::uint8_t>(planes[i % 3 * width * 3 + i / 3]), image.pixels[i]);
    EXPECT_EQ(image_from_planes(planes, width, 3, 3).pixels, image.pixels);
    const Image by_opencv = upright(image, 2);
    augment::flip_left_to_right(image);
    EXPECT_EQ(image.pixels, by_opencv.pixels);
  }
}

TEST(PhotoAugmentation, CropsWithinItsLimitsAndAllOverThem) {
  Image places(200, 200, 3);  // A pixel says where it lies.
  for (int i = 0; i < 200 * 200; ++i)
    std::ranges::copy(std::array{i % 200, i / 200, 0}, &places.pixels[3 * Index{i}]);
  std::set<double> areas;
  std::set<double> ratios;
  for (int seed = 0; seed < 100; ++seed) {
    const Image crop =
        augment::varied(places, {.resized_crop = {{{0.25F, 1}, 2}}}, 200, Random(seed));
    const double width = crop.pixels.end()[-3] - crop.pixels[0] + 1;
    const double height = crop.pixels.end()[-2] - crop.pixels[1] + 1;
    areas.insert(width * height / (200 * 200));
    ratios.insert(width / height);
  }
  EXPECT_NEAR(*areas.begin(), 0.27, 0.025);
  EXPECT_GT(*areas.rbegin(), 0.85);
  EXPECT_NEAR(*ratios.begin(), 0.54, 0.05);
  EXPECT_NEAR(*ratios.rbegin(), 1.9, 0.12);
}

TEST(PhotoAugmentation, ErasesAsOftenAndAsMuchAsItIsTold) {
  int erased = 0;
  for (int seed = 0; seed < 200; ++seed) {
    const Image image =
        augment::varied(Image(50, 40, 1), {.erase_probability = 0.25F, .erased = {{0.1F, 0.2F}, 2}},
                        0, Random(seed));
    const auto changed = 2000 - std::ranges::count(image.pixels, 0);
    if (changed == 0) continue;
    ++erased;
    EXPECT_NEAR(changed, 300, 125);
  }
  EXPECT_NEAR(erased, 50, 15);
}

}  // namespace
}  // namespace lungo::test

// The loader's own loops over pixels, against their definitions.
#include "data/augment/vector/pixel_runs.hpp"

#include <cmath>

#include "data/augment/stretch.hpp"
#include "fixtures.hpp"
#include "lungo/random.hpp"

namespace lungo::test {
namespace {

// By way of hue, saturation and value, in doubles.
std::array<double, 3> recoloured(const std::uint8_t* pixel, const augment::Recolouring& change) {
  std::array<double, 3> bgr{};
  for (int c = 0; c < 3; ++c)
    bgr[c] = std::min(
        std::clamp<double>(pixel[c] + double{change.brightness}, 0, 255) * change.first_contrast,
        255.0);
  const auto [low, value] = std::ranges::minmax(bgr);
  const double chroma = value - low;
  double degrees = 0;
  if (chroma > 0) {
    degrees = value == bgr[2]   ? std::fmod(360 + 60 * (bgr[1] - bgr[0]) / chroma, 360)
              : value == bgr[1] ? 120 + 60 * (bgr[0] - bgr[2]) / chroma
                                : 240 + 60 * (bgr[2] - bgr[1]) / chroma;
  }
  degrees = std::max(degrees + 2 * change.hue, 0.0);
  const double saturation = value > 0 ? std::min(chroma / value * change.saturation, 1.0) : 0;
  for (int c = 0; c < 3; ++c) {
    const double k = std::fmod(1 + 2 * c + degrees / 60, 6);
    bgr[c] = std::min(
        value * (1 - saturation * std::clamp(std::min(k, 4 - k), 0.0, 1.0)) * change.last_contrast,
        255.0);
  }
  return bgr;
}

TEST(PixelRuns, RecolourAsHsvDoes) {
  for (int seed = 0; seed < 12; ++seed) {
    const Random random(seed);
    const augment::Recolouring change{60 * random.uniform(0) - 30, 0.5F + random.uniform(1),
                                      2 * random.uniform(2), 200 * random.uniform(3) - 100,
                                      0.5F + random.uniform(4)};
    const Image before = noise(61 + seed, 3, 3, seed);
    Image after = before;
    augment::recolour(after.pixels.data(), Index{3} * after.width, change);
    for (std::size_t i = 0; i < before.pixels.size(); ++i)
      ASSERT_NEAR(after.pixels[i], recoloured(&before.pixels[i / 3 * 3], change)[i % 3], 0.51)
          << seed << ", " << i;
  }
}

TEST(PixelRuns, StretchBilinearlyWithinTheirAreaAlone) {
  for (int seed = 0; seed < 12; ++seed) {
    const Random random(seed);
    const int channels = seed % 2 == 0 ? 3 : 1;
    const Image from = noise(1 + 9 * seed, 7, channels, seed);
    const augment::Stretch across{60 * random.uniform(0) - 5, 3 * random.uniform(1) - 1.5F};
    const augment::Stretch down{-1, random.uniform(2)};
    const augment::Rectangle area{2, 1, 60 + seed, 11};
    Image to(80, 13, channels);
    augment::draw_stretched(from, across, down, area, to);
    for (int i = 0; i < std::ssize(to.pixels); ++i) {
      const int x = i / channels % to.width - area.left;
      const int y = i / channels / to.width - area.top;
      double wanted = 0;
      for (int row = 0; row < from.height && x >= 0 && x < area.width && y >= 0 && y < area.height;
           ++row) {
        const auto share = [](augment::Stretch axis, int at, int pixel, int pixels) {
          return std::max(
              0.0, 1 - std::abs(std::clamp(axis.start + 1.0 * at * axis.step, 0.0, pixels - 1.0) -
                                pixel));
        };
        for (int column = 0; column < from.width; ++column)
          wanted += share(down, y, row, from.height) * share(across, x, column, from.width) *
                    from.row(row)[column * channels + i % channels];
      }
      ASSERT_NEAR(to.pixels[i], wanted, 2) << seed << ", " << i;
    }
  }
}

}  // namespace
}  // namespace lungo::test

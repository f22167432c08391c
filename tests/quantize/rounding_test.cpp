// How weights and inputs become whole numbers.
#include "quantize/rounding.hpp"

#include <cmath>

#include "quantize/histogram.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace quantize;
using verify::normal;

constexpr Index kInputs = 48;
constexpr Index kFilters = 12;
constexpr Index kPixels = 900;

// With a mean, and as alike from one channel to the next as a net's are.
std::vector<float> alike_pixels(int seed, float size) {
  std::vector<float> x = normal({kPixels, kInputs}).values(Random(seed));
  for (Index i = std::ssize(x); i-- > 0;) x[i] = size * (2 + x[i - i % 8] + 0.2F * x[i]);
  return x;
}

std::vector<StoredBlob> rounded_for(const StoredBlob& filters, std::vector<float> x) {
  Correlations input(filters.shape, {1, 1});
  input.add(*open_cpu({}),
            {x.data(), {1, kInputs, 30, 30}, DataType::kFloat32, Layout::kChannelsLast});
  return quantized_blobs({filters}, input);
}

StoredBlob random_filters(Index side) {
  const Shape shape{kFilters, kInputs, side, side};
  return {shape, normal(shape).values(Random(side))};
}

TEST(Rounding, LeavesLessErrorInTheOutputsThanTakingTheNearest) {
  const StoredBlob filters = random_filters(1);
  const std::vector<StoredBlob> blobs = rounded_for(filters, alike_pixels(1, 1));
  const std::vector<float> x = alike_pixels(2, 1);
  double ours = 0;
  double nearest = 0;
  for (Index pixel = 0; pixel < kPixels; ++pixel) {
    for (Index f = 0; f < kFilters; ++f) {
      const float scale = blobs[1].values[f];
      double our_error = blobs[2].values[f];
      double its_error = 0;
      for (Index c = 0; c < kInputs; ++c) {
        const float w = filters.values[f * kInputs + c];
        our_error += (blobs[0].values[f * kInputs + c] * scale - w) * x[pixel * kInputs + c];
        its_error += (std::round(w / scale) * scale - w) * (x[pixel * kInputs + c] - 2);
      }
      ours += our_error * our_error;
      nearest += its_error * its_error;
    }
  }
  EXPECT_LT(ours, nearest / 2);
}

TEST(Rounding, FitsEveryRunAndStaysCloseWhateverTheInput) {
  for (const Index side : {1, 3, 5}) {
    StoredBlob filters = random_filters(side);
    const Index size = filters.shape.count(1);
    std::fill_n(filters.values.begin(), size, 0.F);
    std::fill_n(filters.values.begin() + size, size, 0.37F);
    for (const std::vector<float>& x :
         {alike_pixels(1, 1), alike_pixels(1, 1e-22F), alike_pixels(1, 1e25F), alike_pixels(1, 0),
          std::vector<float>(kPixels * kInputs, 3.3F)}) {
      const std::vector<StoredBlob> blobs = rounded_for(filters, x);
      for (const StoredBlob& blob : blobs) ASSERT_TRUE(all_finite(blob.values));
      for (Index f = 0; f < kFilters; ++f) {
        const auto whole = std::span(blobs[0].values).subspan(f * size, size);
        EXPECT_LE((Int8Order{kInputs, side * side}.largest_run(whole)), Int8Order::kLargestRun);
        for (Index i = 0; i < size; ++i)
          ASSERT_NEAR(whole[i] * blobs[1].values[f], filters.values[f * size + i], 0.5);
      }
    }
  }
}

TEST(Rounding, StoresBytesThatReadBackAsTheirValues) {
  const ScratchFolder scratch;
  const StoredBlob filters = random_filters(3);
  const StoredBlob rounded = rounded_to_bytes(filters);
  write_weights("a.caffemodel", {.layers = {{"fc", "InnerProduct", {rounded}}}});
  EXPECT_LT(std::ssize(contents("a.caffemodel")), filters.shape.count() + 200);
  EXPECT_EQ(read_weights("a.caffemodel").layers[0].blobs[0].values, rounded.values);
  for (std::size_t i = 0; i < rounded.values.size(); ++i)
    ASSERT_NEAR(rounded.values[i], filters.values[i], 0.02);

  StoredBlob damaged = rounded;
  damaged.scales.pop_back();
  write_weights("b.caffemodel", {.layers = {{"fc", "InnerProduct", {damaged}}}});
  EXPECT_TRUE(mentions(error_of([] { read_weights("b.caffemodel"); }), {"damaged", "11 scales"}));
}

TEST(Histogram, SpansTheValuesButForARareOne) {
  const auto best_for = [](std::vector<float> values) {
    Histogram histogram;
    histogram.add({values.data(), {std::ssize(values)}});
    return histogram.best_quantization();
  };
  std::vector<float> values(1'000'000);
  for (Index i = 0; i < std::ssize(values); ++i) values[i] = 4 * Random(1).uniform(i) - 1;
  EXPECT_NEAR(best_for(values).scale, 4.0 / 255, 0.001);
  EXPECT_NEAR(best_for(values).zero_point, 64, 3);
  for (float& value : values) value = std::max(value, 0.F);
  EXPECT_EQ(best_for(values).zero_point, 0);
  values[0] = 6;
  EXPECT_LT(best_for(values).scale, 5.8 / 255);
  EXPECT_EQ(best_for({0, 0}).scale, 1);
  EXPECT_EQ(best_for({-1, -2}).zero_point, 255);
}

}  // namespace
}  // namespace lungo::test

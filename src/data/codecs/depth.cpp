#include "data/codecs/depth.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lungo/error.hpp"

namespace lungo::codec {
namespace {

// The high byte leaves 14 bits or fewer at most 64 of its 256 levels.
constexpr double kRuinedWidth = 1 << 14;

double deep_value(const DeepSamples& samples, std::size_t i) {
  const double stored = samples.read(samples.bytes.data() + i * samples.sample_bytes);
  return samples.inverted_from ? *samples.inverted_from - stored : stored;
}

// Maps mark those with NaN, an infinity, the largest float or one of a few customary numbers.
bool is_missing(double value) {
  return !(std::abs(value) < 1e38) || value == -9999 || value == -99999 || value == -32768;
}

// Keeps the `count` lowest of the values that it is given, in linear time.
class LowestValues {
 public:
  explicit LowestValues(std::size_t count) : count_(count) {}

  void add(double value) {
    if (value >= bound_) return;
    values_.push_back(value);
    if (values_.size() < 2 * count_) return;
    std::ranges::nth_element(values_, values_.begin() + static_cast<Index>(count_) - 1);
    values_.resize(count_);
    bound_ = values_.back();
  }

  std::vector<double> sorted() && {
    std::ranges::sort(values_);
    return std::move(values_);
  }

 private:
  std::size_t count_;
  double bound_ = std::numeric_limits<double>::infinity();
  std::vector<double> values_;
};

// How many pixels at each end may be dead or hot: 1 in 2000, or in a small image 1 in 100.
std::size_t most_outliers(std::size_t pixels) {
  return std::max(pixels / 2000, std::min<std::size_t>(pixels / 100, 32));
}

// Those few count unless they lie further from the rest than half of the rest's own width.
PixelRange own_range(const DeepSamples& samples, const Image& image) {
  const std::size_t channels = image.channels;
  const std::size_t kept = channels * most_outliers(image.pixels.size() / channels) + 1;
  LowestValues lowest(kept);
  LowestValues negated_highest(kept);
  std::size_t count = 0;
  for (std::size_t i = 0; i < image.pixels.size(); ++i) {
    const double value = deep_value(samples, i);
    if (is_missing(value)) continue;
    ++count;
    lowest.add(value);
    negated_highest.add(-value);
  }
  if (count == 0) throw Error("none of its pixels is a finite number");

  const std::vector<double> low = std::move(lowest).sorted();
  const std::vector<double> high = std::move(negated_highest).sorted();
  const std::size_t few = channels * most_outliers(count / channels);
  const double reach = (-high[few] - low[few]) / 2;
  return {*std::ranges::lower_bound(low, low[few] - reach),
          -*std::ranges::lower_bound(high, high[few] - reach)};
}

}  // namespace

void reduce_depth(const DeepSamples& samples, const DepthRule& rule, DecodedImage& decoded) {
  std::vector<std::uint8_t>& pixels = decoded.image.pixels;
  const PixelRange own = own_range(samples, decoded.image);
  decoded.deep_values = own;
  const bool is_ruined = own.black < 0 || (own.is_usable() && own.white - own.black < kRuinedWidth);
  if (!rule.range && samples.usual_byte != nullptr && !(rule.keeps_contrast && is_ruined)) {
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      const auto value = static_cast<int>(deep_value(samples, i));
      pixels[i] = samples.usual_byte(static_cast<std::uint16_t>(value));
    }
    return;
  }

  decoded.by_own_range = !rule.range;
  const PixelRange range = rule.range ? *rule.range : range_for_dataset({&own, 1});
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const double step = (deep_value(samples, i) - range.black) * 256 / (range.white - range.black);
    pixels[i] = step > 0 ? static_cast<std::uint8_t>(std::min(step, 255.0)) : 0;  // NaN is black.
  }
}

}  // namespace lungo::codec

#include "quantize/histogram.hpp"

#include <algorithm>
#include <cmath>

namespace lungo::quantize {
namespace {

constexpr int kDroppedBits = 18;  // Which leaves 32 bins for each power of two.

struct Bin {
  float value;
  double count;
};

// What is rare and large is often what the net is looking for.
constexpr double kCostOfClipping = 8;

double error_of(const Quantization& how, const std::vector<Bin>& bins) {
  const double least = -how.scale * static_cast<float>(how.zero_point);
  const double most = least + 255 * how.scale;
  const double rounding = double{how.scale} * how.scale / 12;
  double error = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = std::max({least - value, value - most, 0.0});
    error +=
        count * (std::min(double{value} * value, rounding) + kCostOfClipping * clipped * clipped);
  }
  return error;
}

}  // namespace

Histogram::Histogram() : counts_(std::size_t{1} << (32 - kDroppedBits)) {}

void Histogram::add(const Tensor& x) {
  for_each_stretch(x, [&](std::span<const float> values) {
    for (const float value : values) ++counts_[std::bit_cast<std::uint32_t>(value) >> kDroppedBits];
  });
}

bool Histogram::is_finite() const {
  for (std::uint32_t i = 0; i < counts_.size(); ++i) {
    if (counts_[i] > 0 && !std::isfinite(std::bit_cast<float>(i << kDroppedBits))) return false;
  }
  return true;
}

Quantization Histogram::best_quantization() const {
  constexpr float kNegligible = 1e-20F;
  std::vector<Bin> bins;
  float least = 0;
  float most = 0;
  for (std::uint32_t i = 0; i < counts_.size(); ++i) {
    const auto middle = std::bit_cast<float>(i << kDroppedBits | 1U << (kDroppedBits - 1));
    if (counts_[i] == 0 || std::abs(middle) < kNegligible) continue;
    bins.push_back({middle, static_cast<double>(counts_[i])});
    const auto far_end = std::bit_cast<float>((i + 1) << kDroppedBits);
    least = std::min(least, far_end);
    most = std::max(most, far_end);
  }

  constexpr int kShrinkings = 24;
  constexpr float kShrinking = 0.9F;
  Quantization best;
  double lowest = INFINITY;
  for (int down = 0; down < (least < 0 ? kShrinkings : 1) && !bins.empty(); ++down) {
    for (int up = 0; up < kShrinkings; ++up) {
      const float low = least * std::pow(kShrinking, static_cast<float>(down));
      const float scale = (most * std::pow(kShrinking, static_cast<float>(up)) - low) / 255;
      const Quantization how{scale, static_cast<int>(std::lround(-low / scale))};
      if (const double error = error_of(how, bins); error < lowest) {
        lowest = error;
        best = how;
      }
    }
  }
  return best;
}

}  // namespace lungo::quantize

#include "boxes/soft_mask.hpp"

#include <algorithm>

namespace lungo {
namespace {

// Between two cells of the square, along one axis. The cells -1 and `side` are the border.
struct Sample {
  int pixel = 0;
  int cell = 0;
  float share_of_next = 0;
};

std::vector<Sample> samples_along(float low, float high, int side, int pixels) {
  const auto cells = static_cast<float>(side + 2);
  const float reach = (high - low) / 2 * cells / static_cast<float>(side);
  const auto first = static_cast<int>((low + high) / 2 - reach);
  const auto last = static_cast<int>((low + high) / 2 + reach);
  std::vector<Sample> samples;
  for (int pixel = std::max(first, 0); pixel <= std::min(last, pixels - 1); ++pixel) {
    const float place =
        (static_cast<float>(pixel - first) + 0.5F) * cells / static_cast<float>(last - first + 1);
    const float from_border = std::max(place - 0.5F, 0.F);
    const auto whole = static_cast<int>(from_border);
    samples.push_back({pixel, whole - 1, from_border - static_cast<float>(whole)});
  }
  return samples;
}

}  // namespace

Mask SoftMask::pasted(const Box& box, int width, int height) const {
  const auto at = [&](int row, int column) {
    return std::min(row, column) < 0 || std::max(row, column) >= side ? 0
                                                                      : values[row * side + column];
  };
  const std::vector<Sample> rows = samples_along(box.ymin, box.ymax, side, height);
  Mask mask{width, height, {}};
  Index done = 0;
  for (const Sample& x : samples_along(box.xmin, box.xmax, side, width)) {
    const auto across = [&](int row) {
      return at(row, x.cell) * (1 - x.share_of_next) + at(row, x.cell + 1) * x.share_of_next;
    };
    for (const Sample& y : rows) {
      if (!(across(y.cell) * (1 - y.share_of_next) + across(y.cell + 1) * y.share_of_next > 0.5F))
        continue;
      const Index position = Index{x.pixel} * height + y.pixel;
      if (mask.runs.empty() || position > done)
        mask.runs.insert(mask.runs.end(), {static_cast<std::uint32_t>(position - done), 0});
      ++mask.runs.back();
      done = position + 1;
    }
  }
  if (const Index rest = Index{width} * height - done; rest > 0)
    mask.runs.push_back(static_cast<std::uint32_t>(rest));
  return mask;
}

SoftMask SoftMask::cropped(const Box& part) const {
  const auto cells = static_cast<float>(side);
  const auto nearest = [&](float low, float length, int cell) {
    const float place = low * cells + length * (static_cast<float>(cell) + 0.5F);
    return static_cast<int>(std::clamp(place, 0.F, cells - 1));
  };
  SoftMask shown{side, {}};
  for (int row = 0; row < side; ++row) {
    const int first = nearest(part.ymin, part.height(), row) * side;
    for (int column = 0; column < side; ++column)
      shown.values.push_back(values[first + nearest(part.xmin, part.width(), column)]);
  }
  return shown;
}

}  // namespace lungo

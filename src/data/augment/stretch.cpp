#include "data/augment/stretch.hpp"

#include <algorithm>
#include <cmath>

#include "data/augment/vector/pixel_runs.hpp"

namespace lungo::augment {
namespace {

// A pixel and, in 256ths, the share of the one after it.
struct Between {
  Between(Stretch axis, int i, int pixels) {
    const float at = std::clamp(axis.start + static_cast<float>(i) * axis.step, 0.F,
                                static_cast<float>(pixels - 1));
    first = static_cast<int>(at);
    share = static_cast<int>(std::lround((at - static_cast<float>(first)) * 256));
  }

  int first;
  int share;
};

void blend_rows(const std::uint8_t* __restrict upper, const std::uint8_t* __restrict lower,
                std::uint16_t share, int count, std::uint8_t* __restrict blended) {
  const auto rest = static_cast<std::uint16_t>(256 - share);
  for (int i = 0; i < count; ++i)
    blended[i] = static_cast<std::uint16_t>(upper[i] * rest + lower[i] * share + 128) >> 8;
}

}  // namespace

void draw_stretched(const Image& from, Stretch across, Stretch down, const Rectangle& area,
                    Image& to) {
  const int channels = from.channels;
  std::vector<std::int32_t> offsets(area.width + kSpareItems);
  std::vector<std::int32_t> shares(area.width + kSpareItems);
  for (int x = 0; x < area.width; ++x) {
    const Between columns(across, x, from.width);
    offsets[x] = columns.first * channels;
    shares[x] = columns.share;
  }
  const auto [left, right] = std::minmax(offsets[0], offsets[area.width - 1]);
  const int needed = std::min(right + 2 * channels, from.width * channels) - left;

  std::vector<std::uint8_t> blended(from.width * channels + kSpareItems);
  std::vector<std::uint8_t> line(static_cast<std::size_t>(area.width + kSpareItems) * channels);
  for (int y = 0; y < area.height; ++y) {
    const Between rows(down, y, from.height);
    blend_rows(from.row(rows.first) + left,
               from.row(std::min(rows.first + 1, from.height - 1)) + left,
               static_cast<std::uint16_t>(rows.share), needed, &blended[left]);
    blend_columns(blended.data(), offsets.data(), shares.data(), area.width, channels, line.data());
    std::copy_n(line.begin(), area.width * channels,
                to.row(area.top + y) + Index{area.left} * channels);
  }
}

}  // namespace lungo::augment

// Random hyperplanes give each thumbnail a code (SimHash), and images are compared with their
// neighbours in the order of the codes. Unlike buckets of a fixed width, neighbours stay few where
// the images crowd together. Several such orders make up for a copy that one of them parts.
#include "datasets/copies/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>

#include "lungo/random.hpp"

namespace lungo::datasets {
namespace {

constexpr int kOrders = 12;
constexpr int kNeighbours = 4;
constexpr int kCodeBits = 48;
constexpr int kCoarseSide = Fingerprint::kSide / 2;
constexpr int kCoarseCells = kCoarseSide * kCoarseSide;

using Coarse = std::array<std::int16_t, kCoarseCells>;

// Digits and icons of this size look alike by chance.
bool is_tiny(const Fingerprint& print) {
  return std::max(print.width, print.height) < 48;
}

Coarse coarse_of(const Fingerprint& print) {
  Coarse coarse{};
  for (int y = 0; y < Fingerprint::kSide; ++y) {
    for (int x = 0; x < Fingerprint::kSide; ++x)
      coarse[y / 2 * kCoarseSide + x / 2] += print.thumbnail[y * Fingerprint::kSide + x];
  }
  return coarse;
}

// One less the correlation of the thumbnails, if a copy could be that far off.
std::optional<float> distance_if_near(const Fingerprint& a, const Fingerprint& b) {
  constexpr float kMostBrighter = 6;
  const float contrast = std::min(a.deviation, b.deviation);
  if ((is_tiny(a) && is_tiny(b)) || std::abs(a.mean - b.mean) > kMostBrighter ||
      std::abs(a.deviation - b.deviation) > 1 + contrast / 4) {
    return std::nullopt;
  }
  int squares = 0;
  for (std::size_t i = 0; i < a.thumbnail.size(); ++i)
    squares += (a.thumbnail[i] - b.thumbnail[i]) * (a.thumbnail[i] - b.thumbnail[i]);
  const float distance = static_cast<float>(squares) /
                         (2 * Fingerprint::kUnit * Fingerprint::kUnit * a.thumbnail.size());
  // Resampling counts for more in a small image, and rounding in a faint one.
  const auto pixels = static_cast<float>(std::min(a.width, b.width) * std::min(a.height, b.height));
  const float limit = std::min(0.005F + 100 / pixels + 1 / (contrast * contrast), 0.2F);
  return distance <= limit ? std::optional(distance) : std::nullopt;
}

std::vector<std::int32_t> order_by_code(std::span<const Fingerprint* const> prints, Random random) {
  // One more, whose value orders the images that have the same code.
  std::array<Coarse, kCodeBits + 1> planes{};
  Index draw = 0;
  for (Coarse& plane : planes) {
    for (std::int16_t& weight : plane)
      weight = static_cast<std::int16_t>(random.below(draw++, 201) - 100);
  }
  std::vector<std::tuple<std::uint64_t, int, std::int32_t>> coded;
  coded.reserve(prints.size());
  for (const Fingerprint* print : prints) {
    const Coarse coarse = coarse_of(*print);
    const auto along = [&](const Coarse& plane) {
      return std::inner_product(plane.begin(), plane.end(), coarse.begin(), 0);
    };
    std::uint64_t code = 0;
    for (int bit = 0; bit < kCodeBits; ++bit) code = 2 * code + (along(planes[bit]) > 0 ? 1 : 0);
    coded.emplace_back(code, along(planes.back()), static_cast<std::int32_t>(coded.size()));
  }
  std::ranges::sort(coded);
  std::vector<std::int32_t> order;
  order.reserve(coded.size());
  for (const auto& entry : coded) order.push_back(std::get<2>(entry));
  return order;
}

}  // namespace

std::vector<Candidate> candidate_copies(std::span<const Fingerprint* const> prints) {
  std::vector<Candidate> found;
  if (std::ranges::all_of(prints, [](const Fingerprint* print) { return is_tiny(*print); }))
    return found;
  for (int table = 0; table < kOrders; ++table) {
    const std::vector<std::int32_t> order = order_by_code(prints, Random(table));
    for (std::size_t i = 0; i < order.size(); ++i) {
      for (std::size_t j = i + 1; j < std::min(i + 1 + kNeighbours, order.size()); ++j) {
        const auto [a, b] = std::minmax(order[i], order[j]);
        if (const auto distance = distance_if_near(*prints[a], *prints[b]))
          found.push_back({*distance, a, b});
      }
    }
  }
  std::ranges::sort(found, std::less());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace lungo::datasets

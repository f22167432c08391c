#include "boxes/precision_curve.hpp"

#include <algorithm>
#include <numeric>

namespace lungo {

void raise_to_later_best(std::vector<double>& precisions) {
  for (Index i = std::ssize(precisions) - 2; i >= 0; --i)
    precisions[i] = std::max(precisions[i], precisions[i + 1]);
}

std::vector<double> precision_curve(std::vector<double> precisions, Index objects) {
  constexpr int kSteps = 100;
  raise_to_later_best(precisions);
  const auto recall_with = [&](std::size_t right) {
    return static_cast<double>(right) / static_cast<double>(objects);
  };
  std::vector<double> curve;
  std::size_t at = 0;
  for (int level = 0; level <= kSteps; ++level) {
    while (at < precisions.size() && recall_with(at + 1) < level * (1.0 / kSteps)) ++at;
    curve.push_back(at < precisions.size() ? precisions[at] : 0);
  }
  return curve;
}

double mean_of_precision_curve(std::vector<double> precisions, Index objects) {
  const std::vector<double> levels = precision_curve(std::move(precisions), objects);
  return std::accumulate(levels.begin(), levels.end(), 0.0) / static_cast<double>(levels.size());
}

}  // namespace lungo

#include "scaffold/priors.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace lungo::scaffold {
namespace {

double lower_quartile(std::vector<double> values) {
  const auto quartile = values.begin() + std::ssize(values) / 4;
  std::nth_element(values.begin(), quartile, values.end());
  return *quartile;
}

}  // namespace

double small_object_size(const std::vector<ObjectSize>& objects) {
  std::map<int, std::vector<double>> sizes;
  for (const ObjectSize& object : objects)
    sizes[object.label].push_back(100 * std::sqrt(object.width * object.height));
  double small = 100;
  for (const auto& of_class : sizes) small = std::min(small, lower_quartile(of_class.second));
  return small;
}

std::vector<double> fitted_prior_sizes(std::vector<double> usual,
                                       const std::vector<ObjectSize>& objects) {
  constexpr double kLeastRatio = 0.3;
  const double ratio = std::clamp(small_object_size(objects) / usual.front(), kLeastRatio, 1.0);
  const auto last = static_cast<double>(usual.size() - 1);
  for (std::size_t level = 0; level < usual.size(); ++level) {
    const double size = usual[level] * std::pow(ratio, 1 - static_cast<double>(level) / last);
    usual[level] = std::round(10 * size) / 10;
  }
  return usual;
}

}  // namespace lungo::scaffold

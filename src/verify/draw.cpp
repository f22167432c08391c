#include "verify/draw.hpp"

#include <array>
#include <numeric>
#include <utility>

namespace lungo::verify {
namespace {

float value_of_object(const Draw& draw, Index i, Random random) {
  const Index values = draw.shape[3];
  const auto image = static_cast<float>(i / values % draw.images);
  const auto label = static_cast<float>(1 + random.below(i, draw.classes));
  const float margin = 0.4F * random.uniform(i);
  return std::array<float, 8>{image, label, 0, margin, margin, 1 - margin, 1 - margin, 0}.at(
      i % values);
}

}  // namespace

std::vector<Index> shuffled(Index count, Random random) {
  std::vector<Index> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  for (Index i = 1; i < count; ++i) std::swap(numbers[i], numbers[random.below(i, i + 1)]);
  return numbers;
}

std::vector<float> Draw::values(Random random, int index, int count) const {
  constexpr float kGap = 0.1F;
  const Index size = shape.count();
  const Index middle = size / 2;
  const std::vector<Index> ranks = shuffled(kind == Kind::kSeparated ? size : 0, random);
  std::vector<float> drawn(size);
  for (Index i = 0; i < size; ++i) {
    switch (kind) {
      case Kind::kNormal:
        drawn[i] = random.normal(i);
        break;
      case Kind::kPositive:
        drawn[i] = 0.5F + random.uniform(i);
        break;
      case Kind::kSeparated:
        drawn[i] = kGap * (static_cast<float>((ranks[i] - middle) * count + index) + 0.5F);
        break;
      case Kind::kLabels:
        drawn[i] = static_cast<float>(ignored && i % 3 == 1 ? *ignored : random.below(i, classes));
        break;
      case Kind::kMarkers:
        drawn[i] = i < shape.count(1) || random.below(i, 4) == 0 ? 0 : 1;
        break;
      case Kind::kObjects:
        drawn[i] = value_of_object(*this, i, random);
        break;
    }
  }
  return drawn;
}

}  // namespace lungo::verify

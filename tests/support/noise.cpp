#include "support/noise.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/checksum.hpp"

namespace lungo::test {
namespace {

constexpr Index kNoisePeriod = 65521;

const std::vector<float>& noise_table() {
  static const std::vector<float> kTable = [] {
    std::vector<float> table;
    for (std::uint32_t i = 0; i < kNoisePeriod; ++i) {
      std::uint32_t bits = i;
      for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 15) * 0x9E3779B1U;
      table.push_back(static_cast<float>(bits >> 16) / 32768 - 1);
    }
    return table;
  }();
  return kTable;
}

}  // namespace

// It repeats, so most of a large tensor is a copy.
std::vector<float> peer_noise(Index seed, Index count, float centre, float spread) {
  std::vector<float> values(count);
  const float* table = noise_table().data();
  float* value = values.data();
  for (Index i = 0; i < count && i < kNoisePeriod; ++i)
    value[i] = centre + spread * table[(seed * 7919 + i) % kNoisePeriod];
  for (Index i = kNoisePeriod; i < count; i += kNoisePeriod)
    std::copy_n(value, std::min(count - i, kNoisePeriod), value + i);
  return values;
}

MatchedWeights peer_weights(const Model& model) {
  MatchedWeights weights;
  for (const LayerWeights& layer : model.net().graph().layers) {
    for (int blob = 0; blob < std::ssize(layer.shapes); ++blob) {
      const Shape& shape = layer.shapes[blob];
      const bool is_factor = layer.type == "BatchNorm" ? blob == 1
                             : layer.type == "Scale"   ? blob == 0
                                                     : layer.name.find("cv2") != std::string::npos;
      const auto spread = static_cast<float>(std::sqrt(5.0 / static_cast<double>(shape.count(1))));
      const Index seed = checksum(layer.name) % 10007 + blob;
      weights.values[layer.weights[blob]] =
          blob == 2          ? std::vector<float>{1}
          : shape.rank() > 1 ? peer_noise(seed, shape.count(), 0, spread)
                             : peer_noise(seed, shape.count(), is_factor ? 1 : 0, 0.25F);
    }
  }
  return weights;
}

std::vector<double> random_sums(std::span<const float> values, int buckets) {
  std::vector<double> sums(buckets);
  double* sum = sums.data();
  const float* value = values.data();
  const float* factor = noise_table().data();
  for (Index i = 0, count = std::ssize(values); i < count; ++i)
    sum[i % buckets] += double{value[i]} * factor[i % kNoisePeriod];
  return sums;
}

}  // namespace lungo::test

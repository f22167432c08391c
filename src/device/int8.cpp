#include "device/int8.hpp"

#include <vector>

namespace lungo {

float Int8Order::largest_run(std::span<const float> filter) const {
  std::vector<float> sums(totals());
  for (Index channel = 0; channel < channels; ++channel) {
    for (Index tap = 0; tap < taps; ++tap) {
      const float weight = filter[channel * taps + tap];
      sums[total_of(channel, tap, weight)] += std::abs(weight);
    }
  }
  return std::ranges::max(sums);
}

}  // namespace lungo

#include "data/dataset.hpp"

#include <algorithm>

#include "base/checksum.hpp"
#include "data/permutation.hpp"
#include "lungo/error.hpp"

namespace lungo {

Index Dataset::shuffled_record(Index position, Random order) const {
  return permuted(position % size(), size(), order.fork(position / size()));
}

std::vector<std::uint32_t> Dataset::fingerprint() const {
  constexpr Index kMostSampled = 256;
  const Index sampled = std::min(size(), kMostSampled);
  std::vector<std::uint32_t> sums;
  for (Index i = 0; i < sampled; ++i) {
    try {
      sums.push_back(checksum_of(i * size() / sampled));
    } catch (const Error&) {
      continue;  // A bad record is for the loader to report, once it gets there.
    }
  }
  return sums;
}

std::uint32_t Dataset::checksum_of(Index record) const {
  std::vector<std::vector<float>> sample;
  for (const Shape& shape : sample_shapes()) sample.emplace_back(shape.count());
  std::vector<float*> tops;
  for (std::vector<float>& top : sample) tops.push_back(top.data());
  load(record, Random(0), tops);
  std::uint32_t sum = 0;
  for (const std::vector<float>& top : sample) sum = checksum(top, sum);
  return sum;
}

}  // namespace lungo

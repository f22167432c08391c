// How sure a score is: its spread over sets drawn from the test images with replacement (Efron,
// 1979).
#pragma once

#include <optional>

#include "eval/analysis/evidence.hpp"

namespace lungo::analysis {

constexpr int kResamples = 1000;

/// The value on the set itself, and the middle 95% of those on the drawn sets.
struct Interval {
  std::string name;
  double value = 0;
  double low = 0;
  double high = 0;

  bool excludes_zero() const { return low > 0 || high < 0; }
};

/// One for each metric. The draws are always the same.
std::vector<Interval> intervals_of(const Evidence& evidence);

/// For each metric that both have, the second's less the first's, with the same images drawn for
/// both. Nothing, unless they were tested on the same images with the same labels.
std::optional<std::vector<Interval>> differences_of(const Evidence& first, const Evidence& second);

}  // namespace lungo::analysis

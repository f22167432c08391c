// Which layers suffer most from being quantised.
#pragma once

#include "quantize/candidate.hpp"

namespace lungo::quantize {

struct Sensitivity {
  std::size_t layer = 0;
  /// What quantising it alone adds to the outputs of the net's last filters, as a share of their
  /// variance.
  double noise = 0;
};

/// Of the twins that were made, on a few samples of `database`. The worst is first.
std::vector<Sensitivity> sensitivities(const Twins& twins, const std::string& database,
                                       Backend& cpu);

}  // namespace lungo::quantize

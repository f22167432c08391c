// The pairing of rows with columns that gains most, by the Hungarian method.
#pragma once

#include <vector>

namespace lungo::video {

constexpr int kUnpaired = -1;

/// For each row of `gains`, a column or kUnpaired. Only a pair that gains more than 0 is made.
std::vector<int> best_pairing(const std::vector<std::vector<float>>& gains);

}  // namespace lungo::video

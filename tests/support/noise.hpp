// The noise that the scripts in tests/peers give a peer, made again to the bit, so that a record
// needs to hold no input.
#pragma once

#include <span>
#include <vector>

#include "lungo/shape.hpp"

namespace lungo::test {

/// `centre` plus `spread` times values in [-1, 1).
std::vector<float> peer_noise(Index seed, Index count, float centre = 0, float spread = 1);

/// A few random sums. Two tensors' sums differ by about as much as they do.
std::vector<double> random_sums(std::span<const float> values, int buckets);

}  // namespace lungo::test

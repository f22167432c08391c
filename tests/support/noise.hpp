// The noise that the scripts in tests/peers give a peer, made again to the bit, so that a record
// needs to hold no input.
#pragma once

#include <span>
#include <vector>

#include "runtime/weight_transfer.hpp"

namespace lungo::test {

/// `centre` plus `spread` times values in [-1, 1).
std::vector<float> peer_noise(Index seed, Index count, float centre = 0, float spread = 1);

/// By the layers' names, as `randomize` in record_ultralytics.py makes them.
MatchedWeights peer_weights(const Model& model);

/// A few random sums. Two tensors' sums differ by about as much as they do.
std::vector<double> random_sums(std::span<const float> values, int buckets);

}  // namespace lungo::test

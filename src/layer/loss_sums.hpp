// Turns a layer's Terms into its loss or score, and keeps the sum and the count apart.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

struct Tally {
  float sum;
  float count;
  float term_gradient;
};
constexpr Index kTallyFloats = sizeof(Tally) / sizeof(float);

/// The memory for up to `count` terms, and for adding them up.
Index terms_floats(const Device& device, Index count);
Terms terms_in(float* memory, Index count);

void total_terms(Device& device, float* memory, Index count, Tally* tally, float* result);

/// For a batch that is divided. `total` is a sum and a count, to which each part adds its own.
void add_to_total(Device& device, const Tally* tally, float* total);
/// Makes a part's tally and result those of the whole batch.
void adopt_total(Device& device, const float* total, Tally* tally, float* result);

/// Sets `term_gradient` from the gradient of the result.
void share_gradient(Device& device, const float* result_gradient, Tally* tally);

}  // namespace lungo

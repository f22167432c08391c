// Turns a layer's Terms into its loss or score, and keeps the sum and the count apart.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

struct LossSums {
  float sum;
  float count;
  float term_gradient;
};
constexpr Index kLossSumsFloats = sizeof(LossSums) / sizeof(float);

/// The memory for up to `count` terms, and for adding them up.
Index terms_floats(const Device& device, Index count);
Terms terms_in(float* memory, Index count);

void total_terms(Device& device, float* memory, Index count, LossSums* loss_sums, float* result);

/// For a batch that is divided. `total` is a sum and a count, to which each part adds its own.
void add_to_total(Device& device, const LossSums* loss_sums, float* total);
/// Makes a part's sums and result those of the whole batch.
void adopt_total(Device& device, const float* total, LossSums* loss_sums, float* result);

/// Sets `term_gradient` from the gradient of the result.
void share_gradient(Device& device, const float* result_gradient, LossSums* loss_sums);

}  // namespace lungo

// An object's mask is a sum of its image's prototypes, by coefficients that its cell predicts
// (Bolya et al., 2019).
#pragma once

#include "layers/anchor_free/levels.hpp"

namespace lungo::anchor_free {

/// The logit of the mask at one pixel of the prototypes.
LUNGO_KERNEL float mask_logit(Channels coefficients, Channels prototypes, Index count) {
  return sum_of(count, [&](Index k) { return coefficients[k] * prototypes[k]; });
}

/// Throws Error unless the first `levels` shapes hold coefficients for the next one's prototypes.
inline Levels coefficient_levels(std::span<const Shape> shapes, int levels) {
  const Levels coefficients(shapes.first(levels), "coefficients");
  const Levels prototypes(shapes.subspan(levels, 1), "prototypes");
  if (coefficients.images == prototypes.images && coefficients.channels == prototypes.channels)
    return coefficients;
  throw Error("its maps must have a coefficient for each prototype",
              "give the maps and the prototypes one `num_output`");
}

}  // namespace lungo::anchor_free

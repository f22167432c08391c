// Refusing a pixel range that would ruin images of more than 8 bits, or misstate an LMDB's.
#pragma once

#include <set>

#include "datasets/survey.hpp"

namespace lungo::datasets {

/// That of the LMDBs, or else the one asked for. Throws Error if they differ, since the pixels of
/// an LMDB stay as they are.
std::optional<PixelRange> given_range(const Catalog& catalog,
                                      const std::optional<PixelRange>& asked);

/// Throws Error if `range` flattens half of one dataset, as it does where those of two cameras, or
/// floats and integers, are joined.
void require_contrast(const Catalog& catalog, const std::set<Index>& images,
                      const PixelRange& range);

/// Throws Error if an LMDB's range would clip image `i`, which has these values.
void require_stored_range_to_fit(const Catalog& catalog, Index i, const PixelRange& values);

}  // namespace lungo::datasets

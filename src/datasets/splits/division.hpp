// Choosing images by what they show, so that names, order and format make no difference.
#pragma once

#include "datasets/survey.hpp"

namespace lungo::datasets {

struct Division {
  Indices train;
  Indices test;
};

/// A fifth of each class for testing, with copies on one side, and with every class that has two
/// photos on both. All of `images` can be read. A side is empty if they are all copies of one.
Division divide(const Catalog& catalog, const Indices& images);

/// That share of `images`, in their order, with every class if there is room. A larger share
/// holds a smaller one.
Indices fraction_of(const Catalog& catalog, const Indices& images, double share);

}  // namespace lungo::datasets

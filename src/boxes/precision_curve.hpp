// Precision over recall. `precisions` has a value for each right detection, best score first.
#pragma once

#include <vector>

#include "lungo/shape.hpp"

namespace lungo {

/// Makes each the best at its recall or above.
void raise_to_later_best(std::vector<double>& precisions);

/// That best at the recalls 0, 0.01 and so on up to 1, and 0 at those that are never reached.
std::vector<double> precision_curve(std::vector<double> precisions, Index objects);
/// COCO's average precision, at one threshold of overlap.
double mean_of_precision_curve(std::vector<double> precisions, Index objects);

}  // namespace lungo

// Default boxes that suit the objects of a dataset.
#pragma once

#include "scaffold/survey.hpp"

namespace lungo::scaffold {

/// In percent of the input: the lower quartile of the class whose objects are smallest.
double small_object_size(const std::vector<ObjectSize>& objects);

/// SSD's sizes for its feature maps, smallest first, in percent of the input. The first is moved to
/// that size, if it is less. Each later one moves less, and the last
/// stays, since a map's priors must be wide enough for its stride.
std::vector<double> fitted_prior_sizes(std::vector<double> usual,
                                       const std::vector<ObjectSize>& objects);

}  // namespace lungo::scaffold

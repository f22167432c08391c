// Small nets that lie between two convolutions, so that their activations are in bf16.
#pragma once

#include "verify/trial.hpp"

namespace lungo::verify {

/// By name. Where a net has a kink or a maximum, its values are too far apart for rounding to
/// change the side that they fall on.
std::vector<std::pair<std::string, Specimen>> bf16_cases();

}  // namespace lungo::verify

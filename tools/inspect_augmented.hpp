// `lungo inspect --model`: records as a net sees them.
#pragma once

#include <string>

#include "lungo/params.hpp"
#include "lungo/shape.hpp"

namespace lungo::tool {

/// Draws `count` samples of the AnnotatedData layer of `--model`. `database` takes the place of the
/// layer's own, unless it is empty.
void inspect_augmented(const Params& net, const std::string& database, Index count);

}  // namespace lungo::tool

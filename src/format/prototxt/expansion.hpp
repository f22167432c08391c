// From prototxt with `var`, `block`, `repeat` and `if` to prototxt without.
#pragma once

#include "format/prototxt/settings.hpp"
#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

/// False for a file of Caffe's, in whose strings `${` is mere text.
bool uses_additions(const Message& root);

/// Takes a net or a solver whose imports are resolved.
Message expand(const Message& root, Settings& settings);

}  // namespace lungo::prototxt

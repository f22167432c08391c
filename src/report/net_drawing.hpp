// A net in Graphviz's DOT language.
#pragma once

#include "graph/graph.hpp"

namespace lungo::report {

/// The layers as they are written, before any pass. Each use of a block, and each chain of copies,
/// is one box, except for the outermost `open_levels`, which are frames around their contents.
std::string dot_of(const Params& net, const NetOptions& options, int open_levels);

}  // namespace lungo::report

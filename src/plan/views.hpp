// Finds the values that can lie inside others, so that joining and splitting copy nothing.
#pragma once

#include "graph/graph.hpp"

namespace lungo {

/// Where a value lies. Its gradient lies likewise, in that of the whole.
struct Part {
  std::optional<ValueId> whole;  ///< None for a value that shares nothing; itself for a whole.
  Index first = 0;               ///< In values.
  Index gap = 0;                 ///< As in Tensor.
};

/// For each value. Empty if none shares anything.
std::vector<Part> find_views(const Graph& graph);

}  // namespace lungo

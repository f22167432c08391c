#include "graph/passes/passes.hpp"

namespace lungo {

void seal_weights(Graph& graph, Weights& weights) {
  std::vector<bool> needs_caffes_order(weights.size());
  for (const Node& node : graph.nodes) {
    const bool packs = node.declaration.packs_filters &&
                       node.declaration.weights[0].shape == weights[node.weights[0]].shape();
    for (std::size_t i = packs ? 1 : 0; i < node.weights.size(); ++i)
      needs_caffes_order[node.weights[i]] = true;
  }
  for (Node& node : graph.nodes) {
    node.tuning.sealed = true;
    if (!node.weights.empty() && !needs_caffes_order[node.weights[0]])
      weights[node.weights[0]].packed = node.tuning.packed_filters = true;
  }
}

}  // namespace lungo

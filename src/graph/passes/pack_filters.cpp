#include "layer/convolving.hpp"
#include "graph/passes/passes.hpp"

namespace lungo {
namespace {

// Null unless the node can read its first weight packed.
std::unique_ptr<Layer> packed_reader(const Node& node, const Weights& weights, Device& device) {
  const auto* layer = dynamic_cast<const Convolving*>(node.layer.get());
  if (layer == nullptr || node.declaration.weights[0].shape != weights[node.weights[0]].shape())
    return nullptr;
  return layer->reading_packed_filters(device, node.declaration.inputs[0], node.layout);
}

}  // namespace

void pack_filters(Graph& graph, Weights& weights, Device& device) {
  std::vector<std::unique_ptr<Layer>> readers;
  std::vector<bool> needs_caffes_order(weights.size());
  for (const Node& node : graph.nodes) {
    readers.push_back(packed_reader(node, weights, device));
    for (std::size_t i = readers.back() ? 1 : 0; i < node.weights.size(); ++i)
      needs_caffes_order[node.weights[i]] = true;
  }
  for (std::size_t i = 0; i < readers.size(); ++i) {
    Node& node = graph.nodes[i];
    if (!readers[i] || needs_caffes_order[node.weights[0]]) continue;
    weights[node.weights[0]].packed = true;
    node.layer = std::move(readers[i]);
  }
}

}  // namespace lungo

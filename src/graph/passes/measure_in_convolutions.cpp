#include "layer/convolving.hpp"
#include "graph/normalizer.hpp"
#include "graph/passes/passes.hpp"

namespace lungo {

void measure_in_convolutions(Graph& graph, Device& device) {
  std::vector<Node*> maker(graph.values.size());
  for (Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) maker[output] = &node;
    const auto* normalizer = dynamic_cast<const Normalizer*>(node.layer.get());
    if (normalizer == nullptr) continue;
    Node& before = *maker[node.inputs[0]];
    const auto* convolution = dynamic_cast<const Convolving*>(before.layer.get());
    if (convolution == nullptr) continue;

    auto measuring = convolution->measuring(device, before.declaration.inputs[0], before.layout);
    auto reading = normalizer->reading_sums();
    if (!measuring || !reading) continue;
    before.layer = std::move(measuring);
    node.layer = std::move(reading);
    before.lends_saved = node.borrows_saved = true;
  }
}

}  // namespace lungo

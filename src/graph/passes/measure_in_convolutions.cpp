#include "graph/passes/passes.hpp"

namespace lungo {

void measure_in_convolutions(Graph& graph) {
  std::vector<Node*> maker(graph.values.size());
  for (Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) maker[output] = &node;
    if (node.declaration.reads_sums && maker[node.inputs[0]]->declaration.sums_output)
      maker[node.inputs[0]]->tuning.sums_output = node.tuning.reads_sums = true;
  }
}

}  // namespace lungo

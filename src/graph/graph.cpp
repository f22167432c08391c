#include "graph/graph.hpp"

#include <fmt/core.h>

namespace lungo {

Declaration declaration_for(const Node& node, std::vector<Shape> inputs, Device* device) {
  Declaration declared{inputs, node.tuning, device, node.layout};
  if (node.tuning.epilogue.adds) declared.inputs.pop_back();
  node.layer->declare(declared);
  if (node.tuning.epilogue.adds)
    Declaration{{declared.outputs[0].shape, inputs.back()}}.require_equal_inputs();
  declared.inputs = std::move(inputs);
  return declared;
}

void redeclare(Node& node, const Graph& graph, Device* device) {
  std::vector<Shape> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) inputs.push_back(graph.values[input].shape);
  node.declaration = declaration_for(node, std::move(inputs), device);
}

std::vector<std::vector<int>> readers_of(const Graph& graph) {
  std::vector<std::vector<int>> readers(graph.values.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId input : graph.nodes[index].inputs) readers[input].push_back(index);
  }
  return readers;
}

std::uint64_t identify(const std::string& name, int namesakes_before) {
  Random key(namesakes_before);
  for (const char letter : name) key = key.fork(static_cast<unsigned char>(letter));
  return key.bits(0);
}

std::vector<Diagnostic> blame_layer(const Error& error, const std::string& name,
                                    const Location& where) {
  std::vector<Diagnostic> faults = error.diagnostics();
  for (Diagnostic& fault : faults) {
    fault.message = fmt::format("layer `{}`: {}", name, fault.message);
    if (!fault.location) fault.location = where;
  }
  return faults;
}

}  // namespace lungo

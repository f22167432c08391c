#include <algorithm>
#include <array>

#include "graph/passes/passes.hpp"

namespace lungo {
namespace {

using Stage = Epilogue::Stage;

// Appends `next` if all of its stages are `open` or later, and moves `open` past them.
bool append(Epilogue& epilogue, const Epilogue& next, Stage& open) {
  const std::array has = {next.frozen_epsilon.has_value(), next.scales, next.adds,
                          !is_identity(next.activation)};
  // Fused kernels take a ReLU's derivative at its output, which must show the input's sign.
  const auto* relu = std::get_if<activations::Relu>(&next.activation);
  if (relu != nullptr && relu->slope < 0) return false;
  const auto first = std::ranges::find(has, true);
  if (first == has.end() || first - has.begin() < static_cast<int>(open)) return false;
  open = static_cast<Stage>(has.rend() - std::find(has.rbegin(), has.rend(), true));
  epilogue = {epilogue.frozen_epsilon ? epilogue.frozen_epsilon : next.frozen_epsilon,
              epilogue.scales || next.scales, epilogue.shifts || next.shifts,
              epilogue.adds || next.adds, next.activation};
  return true;
}

void absorb(const Node& node, Node& fused) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == fused.outputs[0]) continue;
    fused.inputs.push_back(node.inputs[i]);
    fused.wants_input_gradient.push_back(node.wants_input_gradient[i]);
  }
  for (std::size_t i = 0; i < node.weights.size(); ++i) {
    fused.weights.push_back(node.weights[i]);
    fused.wants_weight_gradient.push_back(node.wants_weight_gradient[i]);
  }
  fused.type += "+" + node.type;
  fused.outputs = node.outputs;
  fused.runs_backward |= node.runs_backward;
}

// The fused node takes the place of the last, where the other addend is sure to be ready.
void fuse_from(int head, Graph& graph, const std::vector<std::vector<int>>& readers) {
  Node fused = graph.nodes[head];
  Stage open = fused.declaration.takes_epilogue_from;
  const bool folds = open == Stage::kNormalize;
  std::vector<int> chain = {head};
  while (open != Stage::kNone) {
    const ValueId link = fused.outputs[0];
    if (graph.values[link].kept || readers[link].size() != 1) break;
    const Node& node = graph.nodes[readers[link][0]];
    const std::optional<Epilogue>& next = node.declaration.as_epilogue;
    if (!next ||
        (node.runs_backward && needs_input(next->activation) && !fused.declaration.normalizes))
      break;
    if (!append(fused.tuning.epilogue, *next, open)) break;
    // The BatchNorm then heads a chain of its own.
    if (folds && std::ranges::count(node.wants_weight_gradient, true) > 0) return;
    absorb(node, fused);
    chain.push_back(readers[link][0]);
  }
  if (chain.size() == 1) return;
  fused.declaration = {};  // So that no other chain takes it. It is declared again below.
  for (const int index : chain) graph.nodes[index] = {};
  graph.nodes[chain.back()] = std::move(fused);
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  const std::vector<std::vector<int>> readers = readers_of(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (graph.nodes[index].declaration.takes_epilogue_from != Stage::kNone)
      fuse_from(index, graph, readers);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.layer == nullptr; });
  for (Node& node : graph.nodes) {
    if (node.declaration.inputs.size() != node.inputs.size()) redeclare(node, graph);
  }
}

}  // namespace lungo

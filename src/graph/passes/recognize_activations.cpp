// Nets spell an activation that their framework lacked in many ways: hard-swish has a dozen. So a
// chain is known by what it computes, at points that are close together where activations bend and
// that reach to the ends of float32.
#include <algorithm>
#include <cmath>
#include <set>

#include "graph/passes/passes.hpp"
#include "layer/activation_layer.hpp"

namespace lungo {
namespace {

constexpr std::size_t kLongestSpelling = 6;

// Nodes in the order in which they run, which read one value and each other's outputs.
struct Spelling {
  float operator()(const Graph& graph, float x) const {
    std::map<ValueId, float> values = {{input, x}};
    for (const int index : nodes) {
      const Node& node = graph.nodes[index];
      std::vector<float> inputs;
      for (const ValueId id : node.inputs) inputs.push_back(values[id]);
      x = values[node.outputs[0]] = node.declaration.formula(inputs);
    }
    return x;
  }

  std::set<int> nodes;
  ValueId input = 0;
};

// Where the activation is flat, not even an epsilon may differ: it guards a logarithm.
bool computes(const Graph& graph, const Spelling& spelling, const Activation& activation) {
  const auto agree_at = [&](float x) {
    const float y = value_at(activation, x);
    const float share = std::abs(x) > 1 && y == value_at(activation, 2 * x) ? 0 : 5e-5F;
    return std::abs(spelling(graph, x) - y) <= share * std::abs(y);
  };
  for (int step = 0; step < 200; ++step) {
    for (const float x : {(static_cast<float>(step) + 0.5F) / 24, std::ldexp(1.0F, step - 100)}) {
      if (!agree_at(x) || !agree_at(-x)) return false;
    }
  }
  return true;
}

std::optional<Activation> spelt_by(const Graph& graph, const Spelling& spelling) {
  for (const Activation& activation : activations::each()) {
    if (!is_identity(activation) && computes(graph, spelling, activation)) return activation;
  }
  return std::nullopt;
}

// The fused node takes the place of the last.
void replace_spelling(Graph& graph, const Spelling& spelling, const Activation& activation) {
  Node fused = graph.nodes[*spelling.nodes.begin()];
  for (const int index : spelling.nodes) {
    Node& node = graph.nodes[index];
    if (index != *spelling.nodes.begin()) fused.type += "+" + node.type;
    fused.outputs = node.outputs;
    node.layer = nullptr;
  }
  fused.layer = std::make_shared<ActivationLayer>(activation);
  fused.inputs.resize(1);
  fused.wants_input_gradient.resize(1);
  redeclare(fused, graph);
  graph.nodes[*spelling.nodes.rbegin()] = std::move(fused);
}

}  // namespace

void recognize_activations(Graph& graph) {
  const std::vector<std::vector<int>> readers = readers_of(graph);
  std::vector<int> maker(graph.values.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId output : graph.nodes[index].outputs) maker[output] = index;
  }
  for (auto last = static_cast<int>(graph.nodes.size()); last-- > 0;) {
    Spelling spelling;
    std::set<ValueId> inputs;
    // It grows backwards, by the maker of its latest input.
    for (int index = last; spelling.nodes.size() < kLongestSpelling;) {
      const Node& node = graph.nodes[index];
      const bool trains = graph.nodes[last].runs_backward;
      if (node.layer == nullptr || !node.declaration.formula ||
          std::ranges::count(node.wants_input_gradient, !trains) > 0)
        break;
      spelling.nodes.insert(index);
      inputs.insert(node.inputs.begin(), node.inputs.end());
      spelling.input = inputs.extract(std::prev(inputs.end())).value();
      if (inputs.empty() && index != last) {
        if (const auto activation = spelt_by(graph, spelling)) {
          replace_spelling(graph, spelling, *activation);
          break;
        }
      }
      const auto is_inside = [&](int reader) { return spelling.nodes.contains(reader); };
      if (graph.values[spelling.input].kept ||
          !std::ranges::all_of(readers[spelling.input], is_inside))
        break;
      index = maker[spelling.input];
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.layer == nullptr; });
}

}  // namespace lungo

#include "eval/evaluator.hpp"

#include <fmt/core.h>

#include "layer/registry.hpp"

namespace lungo {
namespace {

using Maker = std::unique_ptr<Evaluator> (*)(Net&, int, const ScoringOptions&);

const std::map<LayerRole, Maker> kMakers = {{LayerRole::kVocEvaluator, make_voc_evaluator},
                                            {LayerRole::kCocoEvaluator, make_coco_evaluator}};

std::optional<int> evaluating_node(const Graph& graph, ValueId output) {
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (kMakers.contains(role_of(node.type)) && node.outputs[0] == output) return index;
  }
  return std::nullopt;
}

}  // namespace

bool is_evaluated(const Graph& graph, ValueId output) {
  return evaluating_node(graph, output).has_value();
}

std::unique_ptr<Evaluator> evaluator_for(Net& net, ValueId output, const ScoringOptions& options) {
  const std::optional<int> node = evaluating_node(net.graph(), output);
  return node ? kMakers.at(role_of(net.graph().nodes[*node].type))(net, *node, options) : nullptr;
}

std::string class_name(const std::vector<std::string>& names, int label) {
  const bool known = label < std::ssize(names) && !names[label].empty();
  return known ? names[label] : fmt::format("class {}", label);
}

std::vector<std::string> class_names_in(const Net& net) {
  for (const auto& [layer, feed] : net.feeds()) {
    std::vector<std::string> names = feed->source().dataset->class_names();
    if (!names.empty()) return names;
  }
  return {};
}

}  // namespace lungo

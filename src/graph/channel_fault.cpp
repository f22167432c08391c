#include "graph/channel_fault.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lungo {
namespace {

// Goes back through layers that keep the shape, such as a Scale or an activation.
const Node* maker_of_channels(const Graph& graph, ValueId id) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::count(node->outputs, id) == 0) continue;
    if (node->declaration.filter_axis) return &*node;
    if (node->inputs.size() != 1 || graph.values[node->inputs[0]].shape != graph.values[id].shape)
      return nullptr;
    id = node->inputs[0];
  }
  return nullptr;
}

}  // namespace

Error ChannelFault::traced(const Graph& graph, const Node& node) const {
  std::vector<Diagnostic> faults;
  for (const Need& need : needs_) {
    const Value& value = graph.values[node.inputs[need.input]];
    const Node* maker = maker_of_channels(graph, node.inputs[need.input]);
    faults.push_back({fmt::format("`{}` has {} channels, but {} makes {}", value.name,
                                  value.shape[1], need.reason, need.channels),
                      maker == nullptr ? value.where : maker->where,
                      {},
                      maker == nullptr ? "check the number of classes, and which blobs it reads"
                                       : fmt::format("give layer `{}` `num_output: {}`",
                                                     maker->name, need.channels)});
  }
  return Error(faults);
}

}  // namespace lungo

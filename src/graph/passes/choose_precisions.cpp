// Layers tie values into groups that share a precision, and convolutions lie between the groups. A
// group is in bf16 if all that touch it can take that. So no step exists only to convert.
#include <numeric>

#include "layer/bf16_layer.hpp"
#include "graph/passes/passes.hpp"

namespace lungo {
namespace {

using Use = Bf16Layer::Use;

class Groups {
 public:
  explicit Groups(const Graph& graph) : parent_(graph.values.size() + 1) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  /// One more member, which stands for float32.
  ValueId float32() const { return static_cast<ValueId>(parent_.size()) - 1; }
  void tie(ValueId one, ValueId other) { parent_[root_of(one)] = root_of(other); }
  Precision precision_of(ValueId id) {
    return root_of(id) == root_of(float32()) ? Precision::kFloat32 : Precision::kBf16;
  }

 private:
  ValueId root_of(ValueId id) {
    while (parent_[id] != id) id = parent_[id] = parent_[parent_[id]];
    return id;
  }

  std::vector<ValueId> parent_;
};

// A CPU reads channels in pairs, and tensor cores in eights.
bool suits_bf16(const Value& value) {
  return !value.kept && value.shape.rank() == 4 && value.shape[1] % 8 == 0;
}

const Bf16Layer* as_bf16_layer(const Node& node) {
  return dynamic_cast<const Bf16Layer*>(node.layer.get());
}

void tie_values_of(const Node& node, Device& device, Groups& groups) {
  const Bf16Layer* layer = as_bf16_layer(node);
  const Use use = layer == nullptr
                      ? Use::kNever
                      : layer->bf16_use(device, node.declaration.inputs[0], node.layout);
  const ValueId leader = use == Use::kNever ? groups.float32() : node.outputs[0];
  for (std::size_t i = use == Use::kFirstInputApart ? 1 : 0; i < node.inputs.size(); ++i)
    groups.tie(node.inputs[i], leader);
  for (const ValueId output : node.outputs) groups.tie(output, leader);
}

}  // namespace

void choose_precisions(Graph& graph, Device& device) {
  Groups groups(graph);
  for (const Node& node : graph.nodes) tie_values_of(node, device, groups);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (!suits_bf16(graph.values[id])) groups.tie(id, groups.float32());
  }

  for (Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) graph.values[id].precision = groups.precision_of(id);
    if (const Bf16Layer* layer = as_bf16_layer(node)) {
      node.layer = layer->in_precisions(graph.values[node.inputs[0]].precision,
                                        graph.values[node.outputs[0]].precision);
    }
  }
}

}  // namespace lungo

// Layers tie values into groups that share a type, and convolutions lie between the groups. A
// group is in bf16 if all that touch it can take that. So no step exists only to convert.
#include <numeric>

#include "graph/passes/passes.hpp"

namespace lungo {
namespace {

using Types = Declaration::Types;

class Groups {
 public:
  explicit Groups(const Graph& graph) : parent_(graph.values.size() + 1) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  /// One more member, which stands for float32.
  ValueId float32() const { return static_cast<ValueId>(parent_.size()) - 1; }
  void tie(ValueId one, ValueId other) { parent_[root_of(one)] = root_of(other); }
  DataType type_of(ValueId id) {
    return root_of(id) == root_of(float32()) ? DataType::kFloat32 : DataType::kBf16;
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

void tie_values_of(const Node& node, Groups& groups) {
  const Types types = node.declaration.types;
  const ValueId leader = types == Types::kFloat32 ? groups.float32() : node.outputs.at(0);
  for (std::size_t i = types == Types::kFirstInputApart ? 1 : 0; i < node.inputs.size(); ++i)
    groups.tie(node.inputs[i], leader);
  for (const ValueId output : node.outputs) groups.tie(output, leader);
}

}  // namespace

void choose_types(Graph& graph) {
  Groups groups(graph);
  for (const Node& node : graph.nodes) tie_values_of(node, groups);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (!suits_bf16(graph.values[id])) groups.tie(id, groups.float32());
  }

  for (Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) graph.values[id].type = groups.type_of(id);
    if (!node.inputs.empty()) node.tuning.first_input_type = graph.values[node.inputs[0]].type;
    if (!node.outputs.empty()) node.tuning.type = graph.values[node.outputs[0]].type;
  }
}

}  // namespace lungo

#include "layer/fusion.hpp"
#include "graph/passes/passes.hpp"

namespace lungo {
namespace {

constexpr int kNobody = -1;
constexpr int kSeveral = -2;

class Fuser {
 public:
  explicit Fuser(Graph& graph)
      : graph_(graph), reader_(graph.values.size(), kNobody), taken_(graph.nodes.size()) {
    for (int index = 0; index < std::ssize(graph.nodes); ++index) {
      for (const ValueId input : graph.nodes[index].inputs) {
        reader_[input] = reader_[input] == kNobody ? index : kSeveral;
      }
    }
  }

  void run() {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      if (!taken_[index]) fuse_from(index);
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.layer == nullptr; });
  }

 private:
  void fuse_from(int first) {
    const Node& start = graph_.nodes[first];
    const auto* head = dynamic_cast<const Head*>(start.layer.get());
    if (head == nullptr || start.inputs.size() != 1 || start.outputs.size() != 1) return;

    Tail tail = head->empty_tail();
    std::vector<int> chain = {first};
    while (!tail.rectifies()) {
      const ValueId link = graph_.nodes[chain.back()].outputs[0];
      const int next = reader_[link];
      if (graph_.values[link].kept || next < 0 || taken_[next]) break;
      const Node& node = graph_.nodes[next];
      const auto* follower = dynamic_cast<const Follower*>(node.layer.get());
      if (follower == nullptr || !follower->join(tail)) break;
      for (const bool wanted : node.wants_weight_gradient) tail.has_gradients |= wanted;
      chain.push_back(next);
    }
    if (chain.size() == 1) return;
    if (std::unique_ptr<Layer> fused = head->followed_by(tail)) replace(chain, std::move(fused));
  }

  // The fused node takes the place of the last, where the other addend is sure to be ready.
  void replace(const std::vector<int>& chain, std::unique_ptr<Layer> layer) {
    Node fused = graph_.nodes[chain.front()];
    for (auto index = chain.begin() + 1; index != chain.end(); ++index) {
      absorb(graph_.nodes[*index], fused);
    }
    fused.layer = std::move(layer);
    fused.declaration = {};
    for (const ValueId input : fused.inputs) {
      fused.declaration.inputs.push_back(graph_.values[input].shape);
    }
    fused.layer->declare(fused.declaration);

    for (const int index : chain) {
      graph_.nodes[index].layer = nullptr;
      taken_[index] = true;
    }
    graph_.nodes[chain.back()] = std::move(fused);
  }

  static void absorb(const Node& node, Node& fused) {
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

  Graph& graph_;
  std::vector<int> reader_;  // For each value, the one node that reads it.
  std::vector<bool> taken_;
};

}  // namespace

void fuse_chains(Graph& graph) {
  Fuser(graph).run();
}

}  // namespace lungo

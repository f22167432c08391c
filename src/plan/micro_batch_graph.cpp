#include "plan/micro_batch_graph.hpp"

#include <algorithm>

#include "data/feeds/source_layer.hpp"

namespace lungo {
namespace {

bool has_rows(const Shape& shape, Index rows) {
  return shape.rank() > 0 && shape[0] == rows;
}

// Lets a layer without bottoms, such as Input or DummyData, give a micro-batch of its batch.
class InMicroBatches : public Layer {
 public:
  InMicroBatches(const Graph& graph, const Node& node, Index batch,
                 const MicroBatches& micro_batches)
      : whole_(node.layer), declaration_(node.declaration), batch_(batch) {
    for (std::size_t top = 0; top < node.outputs.size(); ++top) {
      Declaration::Output& output = declaration_.outputs[top];
      output.shape = graph.values[node.outputs[top]].shape;
      if (!has_rows(output.shape, batch)) continue;
      output.shape = output.shape.with(0, micro_batches.rows(batch));
      output.depends_on_data = batch % micro_batches.rows(batch) != 0;
    }
  }

  void declare(Declaration& d) const override { d = declaration_; }
  void reserve(Reservation& r) const override { whole_->reserve(r); }
  void backward(const Context& c) const override { whole_->backward(c); }

  void forward(const Context& c) const override {
    for (int top = 0; top < std::ssize(c.outputs); ++top) {
      if (!declaration_.outputs[top].depends_on_data) continue;
      const Shape& shape = c.outputs[top].shape;
      c.shrink_output(top, shape.with(0, std::min(shape[0], batch_ - c.first_sample % batch_)));
    }
    whole_->forward(c);
  }

 private:
  std::shared_ptr<const Layer> whole_;
  Declaration declaration_;
  Index batch_;
};

void declare_again(Node& node, Graph& graph) {
  const std::vector<Declaration::Weight> weights = node.declaration.weights;
  redeclare(node, graph, node.declaration.device);
  const Declaration& now = node.declaration;
  const bool inputs_vary = std::ranges::any_of(
      node.inputs, [&](ValueId input) { return graph.values[input].depends_on_data; });
  for (std::size_t i = 0; i < now.weights.size(); ++i) {
    if (now.weights[i].shape != weights[i].shape)
      throw Error("the shape of its weights depends on the batch size");
  }
  for (std::size_t top = 0; top < node.outputs.size(); ++top) {
    Value& value = graph.values[node.outputs[top]];
    value.shape = now.outputs[top].shape;
    value.depends_on_data = now.outputs[top].depends_on_data || inputs_vary;
  }
}

bool gives_batch(const Node& node, const Graph& graph, Index batch) {
  if (const SourceLayer* source = node.declaration.source)
    return source->source().batch_size == batch;
  return std::ranges::all_of(node.outputs,
                             [&](ValueId id) { return has_rows(graph.values[id].shape, batch); });
}

// Silence does nothing with what it reads.
const Node* reader_of(const Graph& graph, ValueId id) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return !node.outputs.empty() && std::ranges::count(node.inputs, id) > 0;
  });
  return found == graph.nodes.end() ? nullptr : &*found;
}

// A mean over a micro-batch must go nowhere but to the net, which makes it one over the batch.
const Node* reader_of_a_mean(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (std::size_t top = 0; top < node.outputs.size(); ++top) {
      if (!(top == 0 && node.declaration.terms) && !node.declaration.outputs[top].counted) continue;
      if (const Node* reader = reader_of(graph, node.outputs[top])) return reader;
    }
  }
  return nullptr;
}

}  // namespace

Index batch_of(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (const SourceLayer* source = node.declaration.source) return source->source().batch_size;
  }
  for (const Node& node : graph.nodes) {
    if (!node.inputs.empty() || !node.weights.empty() || node.outputs.empty()) continue;
    if (const Shape& shape = graph.values[node.outputs[0]].shape; shape.rank() > 0) return shape[0];
  }
  return 0;
}

const Node* coupling_layer(const Graph& graph, bool except_normalizers) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return !node.declaration.samples_apart && !(except_normalizers && node.declaration.normalizes);
  });
  return found == graph.nodes.end() ? nullptr : &*found;
}

std::optional<Diagnostic> obstacle_to_micro_batches(const Graph& graph, bool except_normalizers) {
  const auto because = [](const Node& node, const char* reason) {
    return blame_layer(Error(reason), node.name, node.where).front();
  };
  if (const Node* node = coupling_layer(graph, true))
    return because(*node, "it needs its whole batch at once");
  if (const Node* node = reader_of_a_mean(graph))
    return because(*node, "it reads a mean over the whole batch");
  const Index batch = batch_of(graph);
  for (const Node& node : graph.nodes) {
    if (node.inputs.empty() && !gives_batch(node, graph, batch))
      return because(node, "its tops do not all have the net's batch as their first axis");
  }
  if (const Node* node = coupling_layer(graph, except_normalizers))
    return because(*node, "it normalises by the statistics of its whole batch");
  return std::nullopt;
}

bool is_totalled(const Graph& graph, const Node& node) {
  return node.declaration.terms && reader_of(graph, node.outputs[0]) == nullptr;
}

void average_losses_of_whole_batches(Graph& graph, int workers) {
  if (workers == 1) return;
  std::vector<bool> has_samples(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool keeps_samples =
        !node.declaration.terms && (node.declaration.samples_apart || node.declaration.normalizes);
    const bool gets_samples =
        node.inputs.empty()
            ? node.weights.empty()
            : std::ranges::any_of(node.inputs, [&](ValueId id) { return has_samples[id]; });
    for (const ValueId id : node.outputs) {
      has_samples[id] = keeps_samples && gets_samples;
      if (!has_samples[id] && !(id == node.outputs[0] && is_totalled(graph, node)))
        graph.values[id].loss_weight /= static_cast<float>(workers);
    }
  }
}

Graph divided(Graph graph, const MicroBatches& micro_batches) {
  const Index batch = batch_of(graph);
  const bool is_divided = micro_batches.per_batch(batch) > 1;
  if (!is_divided && micro_batches.workers == 1) return graph;
  for (Node& node : graph.nodes) {
    if (const SourceLayer* source = node.declaration.source) {
      node.layer = source->divided(micro_batches);
    } else if (node.inputs.empty()) {
      if (!is_divided) continue;
      node.layer = std::make_shared<InMicroBatches>(graph, node, batch, micro_batches);
    }
    try {
      declare_again(node, graph);
    } catch (const Error& error) {
      throw Error(blame_layer(error, node.name, node.where));
    }
  }
  return graph;
}

}  // namespace lungo

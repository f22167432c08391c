#include <algorithm>

#include "device/elementwise.hpp"
#include "graph/passes/passes.hpp"

namespace lungo {
namespace {

Layout other_than(Layout layout) {
  return layout == Layout::kPlanar ? Layout::kChannelsLast : Layout::kPlanar;
}

// Its output has the context's layout, and its input the other.
class Relayout : public Layer {
 public:
  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.samples_apart = true;
  }
  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    convert_layout(c.device, c.inputs[0], c.layout, c.outputs[0].data);
  }
  void backward(const Context& c) const override {
    convert_layout(c.device, c.output_gradients[0], other_than(c.layout),
                   c.input_gradients[0].data);
  }
};

class LayoutChooser {
 public:
  explicit LayoutChooser(Graph& graph) : graph_(graph) {}

  void run() {
    for (Node& node : graph_.nodes) {
      node.layout = layout_for(node);
      fit_inputs(node);
      for (const ValueId output : node.outputs) {
        Value& value = graph_.values[output];
        if (value.shape.rank() == 4 && node.declaration.layouts != Layouts::kToPlanar)
          value.layout = node.layout;
      }
      nodes_.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes_);
  }

 private:
  Layout layout_for(const Node& node) const {
    const auto has_channels_last = [&](ValueId input) {
      return graph_.values[input].layout == Layout::kChannelsLast;
    };
    const Layouts takes = node.declaration.layouts;
    if (takes == Layouts::kToPlanar) return graph_.values[node.inputs[0]].layout;
    const bool last =
        takes == Layouts::kChannelsLast ||
        (takes == Layouts::kAny && std::ranges::any_of(node.inputs, has_channels_last));
    return last ? Layout::kChannelsLast : Layout::kPlanar;
  }

  void fit_inputs(Node& node) {
    if (node.declaration.layouts == Layouts::kToPlanar) return;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      node.inputs[i] = in_layout(node.inputs[i], node, node.wants_input_gradient[i]);
    }
  }

  // Each value is converted at most once, however many layers read it.
  ValueId in_layout(ValueId id, const Node& reader, bool wants_gradient) {
    const Value& value = graph_.values[id];
    const bool may_grow = graph_.unbounded && value.depends_on_data && value.shape.rank() == 4;
    if (value.layout == reader.layout || !(may_grow || layouts_differ(value.shape))) return id;
    if (!conversion_of_.contains(id)) add_conversion(id, reader);
    Node& conversion = nodes_[conversion_of_[id]];
    if (wants_gradient) conversion.wants_input_gradient[0] = conversion.runs_backward = true;
    return conversion.outputs[0];
  }

  void add_conversion(ValueId id, const Node& reader) {
    const Value original = graph_.values[id];
    Node node{reader.name, reader.layout == Layout::kPlanar ? "ToNCHW" : "ToNHWC", reader.where};
    node.layer = std::make_shared<Relayout>();
    node.declaration = declaration_for(node, {original.shape});
    node.layout = reader.layout;
    node.converts_layout = true;
    node.inputs = {id};
    node.outputs = {static_cast<ValueId>(graph_.values.size())};
    node.wants_input_gradient = {false};
    graph_.values.push_back({.name = original.name,
                             .shape = original.shape,
                             .where = original.where,
                             .depends_on_data = original.depends_on_data,
                             .kept = graph_.interactive,
                             .layout = reader.layout});
    conversion_of_[id] = nodes_.size();
    nodes_.push_back(std::move(node));
  }

  Graph& graph_;
  std::vector<Node> nodes_;
  std::map<ValueId, std::size_t> conversion_of_;
};

}  // namespace

void choose_layouts(Graph& graph) {
  LayoutChooser(graph).run();
}

}  // namespace lungo

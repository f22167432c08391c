// A net as a graph: what the builder makes, the passes rewrite and the planner reads.
#pragma once

#include <map>

#include "data/feeds/source_layer.hpp"
#include "graph/net_state.hpp"
#include "lungo/layer.hpp"

namespace lungo {

using ValueId = int;
using WeightId = int;

/// One version of a blob. A layer that works in place makes a new one.
struct Value {
  std::string name;
  Shape shape;  ///< A bound, if it depends on data.
  Location where;
  bool depends_on_data = false;
  float loss_weight = 0;
  bool kept = false;  ///< Can be read after a pass, so it is neither fused away nor reused.
  Layout layout = Layout::kPlanar;
  DataType type = DataType::kFloat32;  ///< Of its gradient too.

  Index floats() const { return floats_for(shape.count(), type); }
};

struct Node {
  std::string name;
  std::string type;
  Location where;
  std::uint64_t identity = 0;  ///< The same for this layer in every net, and in every run.
  std::shared_ptr<const Layer> layer;
  Declaration declaration;
  Layout layout = Layout::kPlanar;
  Tuning tuning;

  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<WeightId> weights;

  std::vector<bool> propagate_down;  ///< As the file gives it: empty, or one for each input.
  std::vector<bool> wants_input_gradient;
  std::vector<bool> wants_weight_gradient;
  bool runs_backward = false;
  bool converts_layout = false;  ///< It is none of the file's layers.
};

/// A layer as weights files know it, whatever the passes have made of it.
struct LayerWeights {
  std::string name;
  std::string type;
  Location where;
  std::vector<WeightId> weights;
  std::vector<Shape> shapes;  ///< As this layer sees them.
  float epsilon = 0;          ///< Of a BatchNorm.
  bool has_filters = false;
  bool is_frozen_norm = false;
};

struct Graph {
  std::string name;
  bool force_backward = false;
  bool interactive = false;  ///< As in NetOptions.
  bool unbounded = false;    ///< A shape that depends on data may outgrow the plan.
  std::vector<Value> values;
  std::vector<Node> nodes;  ///< In the order in which they run.
  std::vector<LayerWeights> layers;

  std::map<std::string, ValueId> blobs;   ///< The last version of each name.
  std::map<std::string, ValueId> inputs;  ///< What the caller sets.
  std::vector<ValueId> outputs;           ///< The named values that nothing reads, by name.
};

struct NetOptions {
  NetState state;
  bool backward = false;
  bool optimize = true;
  std::vector<std::string> keep;  ///< Blobs to keep besides the inputs and outputs.
  bool keep_all = false;
  /// For a script: all is kept, down to what layers save, and the inputs may take any shape.
  bool interactive = false;
  /// Once the weights are allocated, only this net's forward pass will read them, and so they need
  /// not stay in Caffe's order.
  bool seals_weights = false;
  bool one_epoch = false;  ///< Data layers stop at the last record, with a smaller batch.
  int normalizing_workers =
      1;  ///< The size of the process group, for BatchNorm over all its batches.
  /// In place of those that the file gives. Naming the first top of a layer that reads images
  /// makes that an input, and leaves out the layers that depend on its other tops.
  std::map<std::string, Shape> input_shapes;
};

/// What the node's layer, with its epilogue, declares for these inputs.
Declaration declaration_for(const Node& node, std::vector<Shape> inputs, Device* device = nullptr);

/// Replaces the node's declaration by that for the graph's shapes.
void redeclare(Node& node, const Graph& graph, Device* device = nullptr);

/// For each value, the nodes that read it, in order, and as often as they do.
std::vector<std::vector<int>> readers_of(const Graph& graph);

/// A number for a layer's name. Caffe lets layers share a name, so `namesakes_before` counts.
std::uint64_t identify(const std::string& name, int namesakes_before);

/// `error` as a fault of this layer, and at its place unless it has a place already.
std::vector<Diagnostic> blame_layer(const Error& error, const std::string& name,
                                    const Location& where);

}  // namespace lungo

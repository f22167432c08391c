#include "export/onnx/dims.hpp"

#include <fmt/core.h>

#include "boxes/detections.hpp"
#include "graph/builder.hpp"

namespace lungo::deploy {
namespace {

Graph with_batch(const DeployedNet& net, Index batch) {
  NetOptions options = net.request.options;
  for (const ValueId id : net.inputs) {
    const Shape& shape = net.shape(id);
    if (shape.rank() == 0 || shape[0] != net.shape(net.inputs[0])[0])
      throw Error("the inputs do not share their first axis");
    options.input_shapes[net.name(id)] = shape.with(0, batch);
  }
  Weights unused;
  Graph graph = build_graph(net.request.net, options, unused);
  for (std::size_t i = 0; i < graph.layers.size(); ++i) {
    if (graph.layers[i].shapes == net.graph.layers[i].shapes) continue;
    throw Error(fmt::format("layer `{}` has weights for each sample", graph.layers[i].name));
  }
  return graph;
}

bool holds_detections(const Shape& shape) {
  return shape.rank() == 4 && shape.count(0, 2) == 1 && shape[3] == DetectionRow::kValues;
}

}  // namespace

std::vector<Dims> dims_for_fixed_batch(const Graph& graph) {
  std::vector<Dims> all;
  for (const Value& value : graph.values) {
    Dims& dims = all.emplace_back(value.shape.dims());
    if (value.depends_on_data && !dims.empty())
      dims[holds_detections(value.shape) ? 2 : 0] = kVaries;
  }
  return all;
}

// What differs between two batches depends on the batch.
std::vector<Dims> dims_for_any_batch(const DeployedNet& net) {
  const Graph two = with_batch(net, 2);
  const Graph three = with_batch(net, 3);
  std::vector<Dims> all = dims_for_fixed_batch(two);
  for (std::size_t id = 0; id < all.size(); ++id) {
    const Value& value = three.values[id];
    for (int axis = 0; axis < value.shape.rank(); ++axis) {
      Index& size = all[id][axis];
      if (size == value.shape[axis]) continue;
      size = size == 2 && value.shape[axis] == 3 && !value.depends_on_data ? kBatch : kVaries;
    }
  }
  return all;
}

}  // namespace lungo::deploy

#include "export/folding.hpp"

#include "format/batch_norm_forms.hpp"

namespace lungo::deploy {

std::optional<ChannelLine> line_of(const DeployedLayer& layer, Backend& cpu) {
  return layer.node.declaration.scales_channels ? std::optional(measure_line(layer, cpu))
                                                : std::nullopt;
}

ChannelLine measure_line(const DeployedLayer& layer, Backend& cpu) {
  // Two points give a line. The second is far out, so that the shift does not drown the scale.
  constexpr float kFar = 1 << 20;
  std::vector<Index> dims(layer.node.declaration.inputs[0].rank(), 1);
  const Index channels = dims[1] = layer.node.declaration.inputs[0][1];
  const auto at = [&](float x) {
    return layer.evaluate(cpu, {{Shape(dims), std::vector<float>(channels, x)}}).values;
  };
  ChannelLine line{at(kFar), at(0)};
  for (Index c = 0; c < channels; ++c) line.scale[c] = (line.scale[c] - line.shift[c]) / kFar;
  return line;
}

int fold_batch_norms(DeployedNet& net, Backend& cpu) {
  std::vector<int> readers(net.graph.values.size());
  for (const ValueId id : net.outputs) ++readers[id];
  for (const DeployedLayer& layer : net.layers) {
    for (const ValueId id : layer.node.inputs) ++readers[id];
  }

  std::vector<DeployedLayer> kept;
  std::map<ValueId, std::size_t> filters_of;
  for (DeployedLayer& layer : net.layers) {
    const std::vector<ValueId>& inputs = layer.node.inputs;
    const bool follows =
        !inputs.empty() && readers[inputs[0]] == 1 && filters_of.contains(inputs[0]);
    const std::optional<ChannelLine> line = follows ? line_of(layer, cpu) : std::nullopt;
    if (!line) {
      if (layer.node.declaration.filter_axis && layer.node.outputs.size() == 1)
        filters_of[layer.node.outputs[0]] = kept.size();
      kept.push_back(std::move(layer));
      continue;
    }
    filters_of[layer.node.outputs[0]] = filters_of.at(inputs[0]);
    DeployedLayer& filters = kept[filters_of.at(inputs[0])];
    fold_into(filters.stored, filters.node.declaration.filter_axis == 1, line->scale, line->shift);
    filters.node.outputs = layer.node.outputs;
  }
  const auto removed = static_cast<int>(net.layers.size() - kept.size());
  net.layers = std::move(kept);
  return removed;
}

}  // namespace lungo::deploy

#include "export/onnx_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "export/onnx/preprocessing.hpp"
#include "export/onnx/translation.hpp"

namespace lungo::deploy {
namespace {

Port port_of(const std::string& name, const Dims& dims) {
  Port port{visible(name)};
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] >= 0) {
      port.dims.emplace_back(dims[axis]);
    } else {
      port.dims.emplace_back(dims[axis] == kBatch ? "batch"
                                                  : fmt::format("{}_{}", port.name, axis));
    }
  }
  return port;
}

void add_inputs(const DeployedNet& net, Conversion& conversion, OnnxModel& model) {
  const auto is_image = [&](ValueId id) {
    return net.request.preprocess && net.shape(id).rank() == 4;
  };
  std::optional<Wire> info;
  for (const ValueId id : net.inputs) {
    Port port = port_of(net.name(id), conversion.dims[id]);
    model.inputs.push_back(is_image(id) ? port_for_images(port, *net.images) : port);
    conversion.wires[id] = conversion.builder.input(model.inputs.back());
    if (!is_image(id)) info = conversion.wires[id];
  }
  conversion.builder.enter("preprocess");
  for (const ValueId id : net.inputs) {
    if (!is_image(id)) continue;
    conversion.wires[id] = preprocess(conversion.wires[id], info, *net.images, net.shape(id));
  }
}

// A layer that fails still gets tops, so that the later ones can report their own faults.
void add_layers(const DeployedNet& net, Conversion& conversion) {
  std::vector<Diagnostic> faults;
  for (const DeployedLayer& layer : net.layers) {
    conversion.builder.enter(visible(layer.node.name));
    try {
      translate({layer, conversion});
    } catch (const Error& error) {
      for (const Diagnostic& fault : blame_layer(error, layer.node.name, layer.node.where))
        faults.push_back(fault);
      for (const ValueId id : layer.node.outputs)
        conversion.wires[id] = conversion.builder.scalar(0);
    }
  }
  if (!faults.empty()) throw Error(faults);
}

std::map<std::string, std::string> notes_on(const DeployedNet& net) {
  std::map<std::string, std::string> notes;
  if (net.images) notes["preparation"] = visible(net.images->description());
  std::vector<std::string> classes;
  for (const std::string& name : net.request.data.class_names) classes.push_back(visible(name));
  if (!classes.empty()) notes["classes"] = fmt::format("{}", fmt::join(classes, "\n"));
  return notes;
}

OnnxModel convert(const DeployedNet& net, std::vector<Dims> dims, Backend& cpu) {
  Builder builder;
  Conversion conversion{builder, cpu, std::move(dims)};
  conversion.wires.resize(conversion.dims.size());
  OnnxModel model;
  add_inputs(net, conversion, model);
  for (const ValueId id : net.outputs) {
    model.outputs.push_back(port_of(net.name(id), conversion.dims[id]));
    model.outputs.back().name = builder.reserve(model.outputs.back().name);
  }
  add_layers(net, conversion);
  for (std::size_t i = 0; i < net.outputs.size(); ++i)
    builder.output(conversion.wires[net.outputs[i]], model.outputs[i]);
  model.bytes = builder.finish(visible(net.graph.name), notes_on(net));
  return model;
}

}  // namespace

OnnxModel to_onnx(const DeployedNet& net, Backend& cpu) {
  std::string obstacle;
  try {
    return convert(net, dims_for_any_batch(net), cpu);
  } catch (const Error& error) {
    obstacle = error.diagnostics()[0].message;
  }
  OnnxModel model = convert(net, dims_for_fixed_batch(net.graph), cpu);
  model.why_batch_is_fixed = obstacle;
  return model;
}

}  // namespace lungo::deploy

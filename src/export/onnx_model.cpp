#include "export/onnx_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "export/folding.hpp"
#include "export/onnx/dims.hpp"
#include "export/onnx/preprocessing.hpp"
#include "layer/registry.hpp"

namespace lungo::deploy {
namespace {

// A net on its way to ONNX. Blobs go by ValueId.
struct Conversion {
  FileBuilder& builder;
  Backend& cpu;
  std::vector<Dims> dims;
  std::vector<Wire> wires;
  std::map<ValueId, Array> constants;  // Those that follow from shapes alone.
};

class LayerTranslation final : public Translation {
 public:
  LayerTranslation(const DeployedLayer& layer, Conversion& net)
      : layer_(layer), node_(layer.node), net_(net) {}

  void run() const {
    const auto translate = layer_registry().at(node_.type).type.to_onnx;
    if (translate == nullptr) refuse(fmt::format("Lungo has no translation of {}", node_.type));
    translate(*node_.layer, *this);
    for (const ValueId id : node_.outputs) {
      if (net_.wires[id].builder == nullptr) refuse("its `to_onnx` does not give every top");
    }
  }

 private:
  Builder& builder() const override { return net_.builder; }
  const Declaration& declared() const override { return node_.declaration; }
  Index bottom_size(int axis, int i) const override { return known(node_.inputs[i], axis); }
  Index top_size(int axis, int i) const override { return known(node_.outputs[i], axis); }
  Wire bottom(int i) const override { return net_.wires[node_.inputs[i]]; }
  void give(const Wire& wire, int top) const override { net_.wires[node_.outputs[top]] = wire; }
  int weights() const override { return static_cast<int>(layer_.stored.blobs.size()); }

  Wire shaped_as_top(const Wire& x) const override {
    Dims dims = net_.dims[node_.outputs[0]];
    std::ranges::replace(dims, kBatch, kVaries);
    if (std::ranges::count(dims, kVaries) > 1) refuse("two axes of its top vary");
    return reshape(x, dims);
  }

  Wire weight(int i, const std::optional<Shape>& shape) const override {
    const StoredBlob& blob = layer_.stored.blobs[i];
    return builder().floats(shape.value_or(blob.shape), blob.values);
  }

  std::span<const float> weight_values(int i) const override {
    return layer_.stored.blobs[i].values;
  }

  void give_constant() const override {
    std::vector<Array> inputs(bottoms());
    for (int i = 0; i < bottoms(); ++i)
      inputs[i].shape = {1, 1, bottom_size(2, i), bottom_size(3, i)};
    const Array& top = net_.constants[node_.outputs[0]] = layer_.evaluate(net_.cpu, inputs);
    give(builder().floats(top.shape, top.values), 0);
  }

  void give_scale_and_shift() const override {
    const ChannelLine line = measure_line(layer_, net_.cpu);
    const Shape shape = Shape(Ints(bottom_shape().rank() - 1, 1)).with(0, std::ssize(line.scale));
    give(bottom(0) * builder().floats(shape, line.scale) + builder().floats(shape, line.shift), 0);
  }

  const std::vector<float>* constant_bottom(int i) const override {
    const auto found = net_.constants.find(node_.inputs[i]);
    return found == net_.constants.end() ? nullptr : &found->second.values;
  }

  Index known(ValueId id, int axis) const {
    if (net_.dims[id][axis] >= 0) return net_.dims[id][axis];
    refuse(fmt::format("it needs to know the size of axis {}, which varies", axis));
  }

  const DeployedLayer& layer_;
  const Node& node_;
  Conversion& net_;
};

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
      LayerTranslation(layer, conversion).run();
    } catch (const Error& error) {
      for (const Diagnostic& fault : blame_layer(error, layer.node.name, layer.node.where))
        faults.push_back(fault);
      for (const ValueId id : layer.node.outputs)
        conversion.wires[id] = conversion.builder.scalar(0);
    }
  }
  if (!faults.empty()) throw Error(faults);
}

// The caller places such an image, so a program must be able to read how.
void note_letterbox(const augment::Options& geometry, std::map<std::string, std::string>& notes) {
  using Resize = augment::Resize;
  if (geometry.resizes.empty() || geometry.resizes[0].mode != Resize::Mode::kFitAndPad) return;
  const Resize& resize = geometry.resizes[0];
  notes["letterbox"] = fmt::format("{}x{}", resize.width, resize.height);
  if (resize.padding != Resize::Padding::kConstant) return;
  notes["pad_value"] =
      resize.pad_values.empty() ? "0" : fmt::format("{}", fmt::join(resize.pad_values, ","));
}

std::map<std::string, std::string> notes_on(const DeployedNet& net) {
  std::map<std::string, std::string> notes;
  if (net.images) {
    notes["preparation"] = visible(net.images->description(/*for_fixed_input*/ true));
    note_letterbox(net.images->geometry(), notes);
  }
  std::vector<std::string> classes;
  for (const std::string& name : net.request.data.class_names) classes.push_back(visible(name));
  if (!classes.empty()) notes["classes"] = fmt::format("{}", fmt::join(classes, "\n"));
  if (!net.request.thresholds.empty())
    notes["thresholds"] = fmt::format("{}", fmt::join(net.request.thresholds, "\n"));
  return notes;
}

OnnxModel convert(const DeployedNet& net, std::vector<Dims> dims, Backend& cpu) {
  FileBuilder builder;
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

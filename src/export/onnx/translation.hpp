// What the function that turns one type of layer into ONNX operators is given.
#pragma once

#include "export/onnx/dims.hpp"
#include "export/onnx/operators.hpp"

namespace lungo::deploy {

/// A net on its way to ONNX. Blobs go by ValueId.
struct Conversion {
  Builder& builder;
  Backend& cpu;
  std::vector<Dims> dims;
  std::vector<Wire> wires;
  std::map<ValueId, Array> constants;  ///< Those that follow from shapes alone.
};

struct Translation {
  const DeployedLayer& layer;
  Conversion& net;

  Builder& builder() const { return net.builder; }
  Params options(const char* field) const { return layer.params.child(field); }
  int bottoms() const { return static_cast<int>(layer.node.inputs.size()); }
  int tops() const { return static_cast<int>(layer.node.outputs.size()); }
  int weights() const { return static_cast<int>(layer.stored.blobs.size()); }

  Wire bottom(int i = 0) const { return net.wires[layer.node.inputs[i]]; }
  std::vector<Wire> all_bottoms() const;
  /// In its own shape, or in another of that count.
  Wire weight(int i, const std::optional<Shape>& shape = {}) const;
  void give(const Wire& wire, int top = 0) const { net.wires[layer.node.outputs[top]] = wire; }

  /// At the net's own batch, and at the bound of what depends on data.
  const Shape& bottom_shape(int i = 0) const { return layer.node.declaration.inputs[i]; }
  const Shape& top_shape(int i = 0) const { return layer.node.declaration.outputs[i].shape; }
  /// These throw Error if that size is not known before the model runs.
  Index bottom_size(int axis, int i = 0) const;
  Index top_size(int axis, int i = 0) const;
  /// The same values in the shape of top 0.
  Wire shaped_as_top(const Wire& x) const;
};

/// Throws the Error of a layer that cannot be exported.
[[noreturn]] void refuse(const std::string& reason);

using Translate = void (*)(const Translation&);

/// A file of translations defines one of these at namespace scope.
struct RegisterTranslations {
  RegisterTranslations(std::initializer_list<std::pair<const char*, Translate>> by_type);
};

void translate(const Translation& translation);

}  // namespace lungo::deploy

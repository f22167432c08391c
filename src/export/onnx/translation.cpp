#include "export/onnx/translation.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace lungo::deploy {
namespace {

std::map<std::string, Translate>& translations() {
  static std::map<std::string, Translate> by_type;
  return by_type;
}

Index known(const Dims& dims, int axis) {
  if (dims[axis] < 0)
    refuse(fmt::format("it needs to know the size of axis {}, which varies", axis));
  return dims[axis];
}

}  // namespace

std::vector<Wire> Translation::all_bottoms() const {
  std::vector<Wire> wires(bottoms());
  for (int i = 0; i < bottoms(); ++i) wires[i] = bottom(i);
  return wires;
}

Wire Translation::weight(int i, const std::optional<Shape>& shape) const {
  const StoredBlob& blob = layer.stored.blobs[i];
  return builder().floats(shape.value_or(blob.shape), blob.values);
}

Index Translation::bottom_size(int axis, int i) const {
  return known(net.dims[layer.node.inputs[i]], axis);
}

Index Translation::top_size(int axis, int i) const {
  return known(net.dims[layer.node.outputs[i]], axis);
}

Wire Translation::shaped_as_top(const Wire& x) const {
  Dims dims = net.dims[layer.node.outputs[0]];
  std::ranges::replace(dims, kBatch, kVaries);
  if (std::ranges::count(dims, kVaries) > 1) refuse("two axes of its top vary");
  return reshape(x, dims);
}

void refuse(const std::string& reason) {
  throw Error("it cannot be exported to ONNX: " + reason,
              "end the net before it, by naming its bottoms in `--blobs`");
}

RegisterTranslations::RegisterTranslations(
    std::initializer_list<std::pair<const char*, Translate>> by_type) {
  translations().insert(by_type.begin(), by_type.end());
}

void translate(const Translation& translation) {
  const std::string& type = translation.layer.node.type;
  const auto found = translations().find(type);
  if (found == translations().end()) refuse(fmt::format("Lungo has no translation of {}", type));
  found->second(translation);
}

}  // namespace lungo::deploy

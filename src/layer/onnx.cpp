#include "lungo/onnx.hpp"

#include <numeric>

namespace lungo::deploy {

std::vector<Wire> Translation::all_bottoms() const {
  std::vector<Wire> wires(bottoms());
  for (int i = 0; i < bottoms(); ++i) wires[i] = bottom(i);
  return wires;
}

Wire Translation::channel_weight(int i) const {
  const Shape ones(Ints(bottom_shape().rank() - 1, 1));
  return weight(i, ones.with(0, declared().weights[i].shape.count()));
}

void Translation::refuse(const std::string& reason) {
  throw Error("it cannot be exported to ONNX: " + reason,
              "end the net before it, by naming its bottoms in `--blobs`");
}

Wire op(const std::string& type, const std::vector<Wire>& inputs,
        const std::vector<Attribute>& attributes) {
  return inputs[0].builder->add(type, inputs, attributes, 1)[0];
}

Wire operator+(const Wire& a, const Wire& b) {
  return op("Add", {a, b});
}
Wire operator-(const Wire& a, const Wire& b) {
  return op("Sub", {a, b});
}
Wire operator*(const Wire& a, const Wire& b) {
  return op("Mul", {a, b});
}
Wire operator/(const Wire& a, const Wire& b) {
  return op("Div", {a, b});
}
Wire operator+(const Wire& a, float b) {
  return b == 0 ? a : a + a.builder->scalar(b);
}
Wire operator*(const Wire& a, float b) {
  return b == 1 ? a : a * a.builder->scalar(b);
}

Wire above(const Wire& x, float limit) {
  return op("Greater", {x, x.builder->scalar(limit)});
}

Wire at_least(const Wire& x, float limit) {
  return op("GreaterOrEqual", {x, x.builder->scalar(limit)});
}

Wire clip(const Wire& x, float least, float most) {
  return op("Clip", {x, x.builder->scalar(least), x.builder->scalar(most)});
}

Wire where(const Wire& condition, const Wire& x, float otherwise) {
  return op("Where", {condition, x, x.builder->scalar(otherwise)});
}

Wire cast(const Wire& x, Type type) {
  return op("Cast", {x}, {{"to", static_cast<Index>(type)}});
}

Wire reshape(const Wire& x, const Ints& dims) {
  return op("Reshape", {x, x.builder->ints(dims)});
}

Wire transpose(const Wire& x, const Ints& order) {
  return op("Transpose", {x}, {{"perm", order}});
}

Wire unsqueeze(const Wire& x, const Ints& axes) {
  return op("Unsqueeze", {x, x.builder->ints(axes)});
}

Wire concat(const std::vector<Wire>& parts, Index axis) {
  return parts.size() == 1 ? parts[0] : op("Concat", parts, {{"axis", axis}});
}

Wire slice(const Wire& x, Index axis, Index first, Index end) {
  Builder& b = *x.builder;
  return op("Slice", {x, b.ints({first}), b.ints({end}), b.ints({axis})});
}

Wire pick(const Wire& x, Index axis, Index place) {
  return op("Gather", {x, x.builder->index(place)}, {{"axis", axis}});
}

Wire gather(const Wire& x, Index axis, const Ints& places) {
  return op("Gather", {x, x.builder->ints(places)}, {{"axis", axis}});
}

Wire pad(const Wire& x, int rank, int axis, Index count, const Wire& value) {
  Ints sides(2 * std::size_t(rank));
  sides[rank + axis] = count;
  return count == 0 ? x : op("Pad", {x, x.builder->ints(sides), value});
}

Ints axes_between(int first, int end) {
  Ints axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Wire size_of(const Wire& x, Index axis) {
  return pick(op("Shape", {x}), 0, axis);
}

Wire places_along(const Wire& x, Index axis) {
  return cast(op("Range", {x.builder->index(0), size_of(x, axis), x.builder->index(1)}),
              Type::kFloat);
}

Wire filled_like(const Wire& x, float value) {
  return op("Expand", {x.builder->scalar(value), op("Shape", {x})});
}

Highest highest(const Wire& x, Index count, Index axis) {
  const std::vector<Wire> made =
      x.builder->add("TopK", {x, x.builder->ints({count})}, {{"axis", axis}}, 2);
  return {made[0], made[1]};
}

}  // namespace lungo::deploy

#include "layers/anchor_free/levels.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace lungo::anchor_free {
namespace {

std::vector<Shape> shapes_in(std::span<const Tensor> tensors) {
  std::vector<Shape> shapes;
  for (const Tensor& tensor : tensors) shapes.push_back(tensor.shape);
  return shapes;
}

}  // namespace

Levels::Levels(std::span<const Shape> shapes, const char* what) {
  for (const Shape& shape : shapes) {
    if (shape.rank() != 4 || shape[1] == 0 || shape.slice(0, 2) != shapes[0].slice(0, 2)) {
      throw Error(fmt::format("the maps of its {} must have 4 axes, and equal channels", what),
                  "check the order of its bottoms, and the `num_output` of each");
    }
    list.at(count++) = {nullptr, shape[2], shape[3], cells};
    cells += shape.count(2);
  }
  images = shapes[0][0];
  channels = shapes[0][1];
}

Levels::Levels(std::span<const Tensor> tensors, Layout layout)
    : Levels(Levels(shapes_in(tensors), "bottoms").over(tensors)) {
  planar = layout == Layout::kPlanar;
}

Levels Levels::over(std::span<const Tensor> tensors) const {
  Levels other = *this;
  for (int level = 0; level < count; ++level) other.list[level].values = tensors[level].data;
  return other;
}

void Levels::require_cells_of(const Levels& other) const {
  for (int level = 0; level < count; ++level) {
    if (images == other.images && list[level].height == other.list[level].height &&
        list[level].width == other.list[level].width)
      continue;
    throw Error(fmt::format("its maps for level {} differ in size", level),
                "give each kind of map in the same order, the finest first");
  }
}

int levels_in(const LayerSpec& spec, int per_level, int others, const char* order) {
  const int levels = (spec.inputs - others) / per_level;
  if (levels * per_level + others == spec.inputs && levels <= Levels::kMost) return levels;
  throw Error(spec.params.where(), fmt::format("it has {}", counted(spec.inputs, "bottom")),
              fmt::format("for up to {} levels, give {}", Levels::kMost, order));
}

void declare_over_levels(Declaration& d, int first_without_gradient) {
  d.layouts = Layouts::kAny;
  d.samples_apart = true;
  for (int input = first_without_gradient; input < std::ssize(d.inputs); ++input)
    d.inputs_without_gradient.push_back(input);
}

void zero_gradients(const Context& c) {
  for (const Tensor& gradient : c.input_gradients) {
    if (gradient) c.device.zero(gradient.data, gradient.count());
  }
}

Wire cells_of(const Translation& t, int first, int levels) {
  std::vector<Wire> maps;
  for (int i = first; i < first + levels; ++i)
    maps.push_back(reshape(t.bottom(i), {0, 0, t.bottom_size(2, i) * t.bottom_size(3, i)}));
  return transpose(concat(maps, 2), {0, 2, 1});
}

}  // namespace lungo::anchor_free

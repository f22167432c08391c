#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

// A box within a tensor. The axes are in the order of memory.
struct Box {
  Grid rows() const { return {size.count(0, size.rank() - 1), width()}; }
  constexpr Index width() const { return size[size.rank() - 1]; }

  // Where a row of the box starts in the tensor.
  constexpr Index start_of(Index row) const {
    Index start = corner[size.rank() - 1];
    Index step = 1;
    for (int axis = size.rank() - 2; axis >= 0; --axis) {
      step *= whole[axis + 1];
      start += (row % size[axis] + corner[axis]) * step;
      row /= size[axis];
    }
    return start;
  }

  Shape whole;
  Shape corner;
  Shape size;
};

LUNGO_KERNEL void cut_out(Index row, Index column, const Box& box, const float* x, float* y) {
  y[row * box.width() + column] = x[box.start_of(row) + column];
}

LUNGO_KERNEL void put_back(Index row, Index column, const Box& box, const float* dy, float* dx) {
  dx[box.start_of(row) + column] = dy[row * box.width() + column];
}

Shape in_memory_order(const Shape& shape, Layout layout) {
  return layout == Layout::kPlanar ? shape : Shape{shape[0], shape[2], shape[3], shape[1]};
}

class Crop : public Layer {
 public:
  explicit Crop(const LayerSpec& spec)
      : params_(spec.params.child("crop_param")),
        axis_(params_),
        offsets_(params_.list<Index>("offset")) {}

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    if (d.inputs[1].rank() != input.rank()) {
      throw Error("its bottoms differ in their number of axes",
                  "give the blob to crop first, and then one with the size to crop it to");
    }
    const int first = axis_.of(input);
    const Shape output = input.slice(0, first).append(d.inputs[1].slice(first));
    const Shape corner = corner_in(input);
    for (int axis = first; axis < input.rank(); ++axis) {
      if (corner[axis] + output[axis] <= input[axis]) continue;
      throw Error(params_.where("offset"),
                  fmt::format("on axis {}, it cannot take {} of {} values from offset {} on", axis,
                              output[axis], input[axis], corner[axis]),
                  "lower the `offset`, or give the larger blob first");
    }
    d.output(output);
    d.inputs_without_gradient = {1};
    d.layouts = Layouts::kAny;
    d.samples_apart = axis_.of(d.inputs[0]) > 0;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    const Box box = box_for(c);
    parallel_for<cut_out>(c.device, box.rows(), box, c.inputs[0].data, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Box box = box_for(c);
    const Tensor& dx = c.input_gradients[0];
    c.device.zero(dx.data, dx.count());
    parallel_for<put_back>(c.device, box.rows(), box, c.output_gradients[0].data, dx.data);
  }

  void to_onnx(const Translation& t) const {
    const Shape corner = corner_in(t.bottom_shape());
    Wire y = t.bottom();
    for (int axis = axis_.of(corner); axis < corner.rank(); ++axis)
      y = slice(y, axis, corner[axis], corner[axis] + t.top_size(axis));
    t.give(y);
  }

 private:
  Shape corner_in(const Shape& input) const {
    const int first = axis_.of(input);
    const int axes = input.rank() - first;
    if (offsets_.size() > 1 && std::ssize(offsets_) != axes) {
      throw Error(params_.where("offset"),
                  fmt::format("it has {} values of `offset` for {} axes", offsets_.size(), axes),
                  "give one value, or one for each axis from `axis` on");
    }
    std::vector<Index> corner(input.rank());
    for (int i = 0; i < axes && !offsets_.empty(); ++i) {
      corner[first + i] = offsets_[offsets_.size() == 1 ? 0 : i];
    }
    return Shape(corner);
  }

  Box box_for(const Context& c) const {
    const Shape& input = c.inputs[0].shape;
    return {in_memory_order(input, c.layout), in_memory_order(corner_in(input), c.layout),
            in_memory_order(c.outputs[0].shape, c.layout)};
  }

  Params params_;
  Axis axis_;
  std::vector<Index> offsets_;
};

const RegisterLayer<Crop> kCrop(
    {.name = "Crop",
     .summary = "Cuts the first bottom to the size of the second, on all axes from `axis` on.",
     .inputs = {2},
     .options = {"crop_param"},
     .schema = R"(
  optional int32 axis = 1 [default = 2];  // The first axis to cut.
  // Where to start: one value, or one for each axis cut. By default 0.
  repeated uint32 offset = 2;)",
     .cases = [](Cases& c) {
       c.add("corner", "", {normal({2, 3, 5, 6}), normal({1, 2, 3, 4})});
       c.add("offset", "offset: 2", {normal({2, 3, 5, 6}), normal({2, 3, 3, 2})});
       c.add("offsets", "axis: 0 offset: [1, 2, 0, 3]",
             {normal({3, 5, 4, 6}), normal({2, 2, 3, 3})});
       c.add("five_axes", "axis: -3 offset: [1, 0, 1]",
             {normal({2, 2, 3, 3, 4}), normal({1, 1, 2, 2, 2})});
     }});

}  // namespace
}  // namespace lungo

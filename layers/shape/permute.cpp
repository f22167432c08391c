#include <fmt/core.h>

#include <algorithm>

#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

// The top's axes, and how far a step along each moves in the bottom. Axes of one value are left
// out, and those that stay side by side are merged.
struct Walk {
  void add(Index size, Index stride) {
    if (size == 1) return;
    if (rank > 0 && strides[rank - 1] == size * stride) {
      sizes[rank - 1] *= size;
    } else {
      sizes[rank++] = size;
    }
    strides[rank - 1] = stride;
  }

  bool is_copy() const { return rank <= 1; }
  bool swaps_last_two() const {
    return rank == 2 || (rank == 3 && strides[1] == 1 && strides[2] == sizes[1]);
  }
  // Of the bottom, if it does.
  ChannelView matrices() const {
    return {rank == 3 ? sizes[0] : 1, sizes[rank - 1], sizes[rank - 2]};
  }

  constexpr Index source_of(Index i) const {
    Index source = 0;
    for (int axis = rank - 1; axis >= 0; --axis) {
      source += i % sizes[axis] * strides[axis];
      i /= sizes[axis];
    }
    return source;
  }

  int rank = 0;
  std::array<Index, Shape::kMaxRank> sizes{};
  std::array<Index, Shape::kMaxRank> strides{};
};

LUNGO_KERNEL void gather(Index i, const Walk& walk, const float* x, float* y) {
  y[i] = x[walk.source_of(i)];
}

LUNGO_KERNEL void scatter(Index i, const Walk& walk, const float* dy, float* dx) {
  dx[walk.source_of(i)] = dy[i];
}

class Permute : public Layer {
 public:
  explicit Permute(const LayerSpec& spec)
      : params_(spec.params.child("permute_param")), first_axes_(params_.list<int>("order")) {
    for (auto axis = first_axes_.begin(); axis != first_axes_.end(); ++axis) {
      if (std::find(first_axes_.begin(), axis, *axis) == axis) continue;
      throw Error(params_.where("order", static_cast<int>(axis - first_axes_.begin())),
                  fmt::format("its `order` has axis {} twice", *axis), "name each axis once");
    }
  }

  void declare(Declaration& d) const override {
    std::vector<Index> dims;
    for (const int axis : order_for(d.inputs[0])) dims.push_back(d.inputs[0][axis]);
    d.output(Shape(dims));
    d.layouts = Layouts::kToPlanar;
    // Not by the sizes at hand: an axis of 1 may grow.
    const Shape any(std::vector<Index>(dims.size(), 2));
    if (walk_through({.shape = any, .layout = d.layout}).is_copy()) d.view = Declaration::View();
    d.samples_apart = !dims.empty() && order_for(d.inputs[0])[0] == 0;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    const Tensor& x = c.inputs[0];
    const Walk walk = walk_through(x);
    if (walk.is_copy() || x.count() == 0)
      return c.device.copy(x.data, c.outputs[0].data, x.count());
    if (walk.swaps_last_two())
      return transpose(c.device, walk.matrices(), x.data, c.outputs[0].data);
    parallel_for<gather>(c.device, x.count(), walk, x.data, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Tensor& dx = c.input_gradients[0];
    const float* dy = c.output_gradients[0].data;
    const Walk walk = walk_through(dx);
    if (walk.is_copy() || dx.count() == 0) return c.device.copy(dy, dx.data, dx.count());
    if (walk.swaps_last_two()) {
      const ChannelView view = walk.matrices();
      return transpose(c.device, {view.outer, view.inner, view.channels}, dy, dx.data);
    }
    parallel_for<scatter>(c.device, dx.count(), walk, dy, dx.data);
  }

  void to_onnx(const Translation& t) const {
    const std::vector<int> order = order_for(t.bottom_shape());
    t.give(transpose(t.bottom(), Ints(order.begin(), order.end())));
  }

 private:
  std::vector<int> order_for(const Shape& shape) const {
    std::vector<int> order = first_axes_;
    for (int i = 0; i < std::ssize(order); ++i) {
      if (order[i] < shape.rank()) continue;
      throw Error(params_.where("order", i),
                  fmt::format("shape {} has no axis {}", shape.str(), order[i]),
                  "count the axes from 0");
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (std::find(order.begin(), order.end(), axis) == order.end()) order.push_back(axis);
    }
    return order;
  }

  Walk walk_through(const Tensor& x) const {
    Walk walk;
    for (const int axis : order_for(x.shape)) walk.add(x.shape[axis], x.stride(axis));
    return walk;
  }

  Params params_;
  std::vector<int> first_axes_;
};

const RegisterLayer<Permute> kPermute(
    {.name = "Permute",
     .summary = "Reorders the axes. Those that `order` leaves out follow in their old order.",
     .options = {"permute_param"},
     .schema = R"(
  repeated uint32 order = 1;  // For each axis of the top, the bottom's axis that it is.)",
     .cases = [](Cases& c) {
       const Shape images{2, 3, 4, 5};
       c.add("channels_last", "order: [0, 2, 3, 1]", {normal(images)});
       c.add("channels_first", "order: [0, 3, 1, 2]", {normal(images)});
       c.add("reversed", "order: [3, 2, 1, 0]", {normal(images)});
       c.add("rows_first", "order: 2", {normal(images)});
       c.add("batch_second", "order: 1", {normal(images)});
       c.add("unchanged", "", {normal(images)});
       c.add("matrix", "order: 1", {normal({3, 5})});
     }});

}  // namespace
}  // namespace lungo

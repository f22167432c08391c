#include <fmt/core.h>

#include "layers/regions/rois.hpp"
#include "layers/vision/images.hpp"

namespace lungo {
namespace {

// The index of the value that a pixel of the top takes, or -1.
constexpr Index picked(Index row, Index pixel, const Images& in, const float* labels) {
  const Index label = whole_within(labels[row], in.channels);
  return labels[row] >= 0 && label < in.channels ? in.index(row, label, pixel) : -1;
}

LUNGO_KERNEL void pick(Index row, Index pixel, const Images& in, const float* labels,
                       const float* x, float* y) {
  const Index from = picked(row, pixel, in, labels);
  y[row * in.pixels() + pixel] = from < 0 ? 0 : x[from];
}

LUNGO_KERNEL void put_back(Index row, Index pixel, const Images& in, const float* labels,
                           const float* dy, float* dx) {
  const Index to = picked(row, pixel, in, labels);
  if (to >= 0) dx[to] = dy[row * in.pixels() + pixel];
}

class PickClass : public Layer {
 public:
  void declare(Declaration& d) const override {
    const Shape& x = images_at(d, 0);
    const Index labels = d.inputs[1].count();
    if (labels > x[0]) {
      throw Error(fmt::format("it has {} labels for {} rows", labels, x[0]),
                  "give it the labels of the RoIs that its first bottom comes from");
    }
    d.output({labels, 1, x[2], x[3]});
    d.layouts = Layouts::kAny;
    d.labels = {.input = 1, .classes = x[1], .ignored = -1};
    d.inputs_without_gradient = {1};
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override { r.backward_reads({1}); }

  void forward(const Context& c) const override {
    const Images in(c.inputs[0].shape, c.layout);
    parallel_for<pick>(c.device, Grid{c.inputs[1].count(), in.pixels()}, in, c.inputs[1].data,
                       c.inputs[0].data, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Tensor& dx = c.input_gradients[0];
    const Images in(dx.shape, c.layout);
    c.device.zero(dx.data, dx.count());
    parallel_for<put_back>(c.device, Grid{c.inputs[1].count(), in.pixels()}, in, c.inputs[1].data,
                           c.output_gradients[0].data, dx.data);
  }

  static void to_onnx(const Translation& t) {
    const Wire labels = reshape(t.bottom(1), {-1, 1});
    const Wire rows = unsqueeze(places_along(labels, 0), {1});
    const Wire places = cast(concat({rows, op("Relu", {labels})}, 1), deploy::Type::kInt64);
    const Wire picked = unsqueeze(op("GatherND", {t.bottom(), places}), {1});
    t.give(where(unsqueeze(at_least(labels, 0), {2, 3}), picked, 0));
  }
};

const RegisterLayer<PickClass> kPickClass(
    {.name = "PickClass",
     .summary =
         "Of each row, the channel that its label names, or zeros for -1. Rows past the last "
         "label are dropped.",
     .inputs = {2},
     .cases = [](Cases& c) {
       c.add("fewer_labels", "", {normal({8, 3, 2, 3}), labels({6}, 3, -1)});
     }});

}  // namespace
}  // namespace lungo

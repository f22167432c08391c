#include "layers/activation/softmax.hpp"

#include "layers/layer_file.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void softmax(Index position, ChannelView view, const float* x, float* y) {
  softmax_at(position, view, x, y);
}

LUNGO_KERNEL void softmax_backward(Index position, ChannelView view, const float* y,
                                   const float* dy, float* dx) {
  const Index first = view.index(position, 0);
  const Index end = first + view.channels * view.inner;
  float mean = 0;
  for (Index i = first; i < end; i += view.inner) mean += y[i] * dy[i];
  for (Index i = first; i < end; i += view.inner) dx[i] = y[i] * (dy[i] - mean);
}

class Softmax : public Layer {
 public:
  explicit Softmax(const LayerSpec& spec) : axis_(spec.params.child("softmax_param")) {}

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.samples_apart = axis_.of(d.inputs[0]) > 0;
  }

  void reserve(Reservation& r) const override {
    r.backward_reads({}, {0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    const ChannelView view = view_of(c.outputs[0].shape);
    parallel_for<softmax>(c.device, Tasks{view.positions()}, view, c.inputs[0].data,
                          c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const ChannelView view = view_of(c.outputs[0].shape);
    parallel_for<softmax_backward>(c.device, Tasks{view.positions()}, view, c.outputs[0].data,
                                   c.output_gradients[0].data, c.input_gradients[0].data);
  }

  void to_onnx(const Translation& t) const {
    t.give(op("Softmax", {t.bottom()}, {{"axis", axis_.of(t.bottom_shape())}}));
  }

 private:
  ChannelView view_of(const Shape& shape) const {
    return ChannelView::across(shape, axis_.of(shape), axis_.of(shape) + 1);
  }

  Axis axis_;
};

const RegisterLayer<Softmax> kSoftmax({.name = "Softmax",
                                       .summary = "Turns scores along one axis into probabilities.",
                                       .options = {"softmax_param"},
                                       .schema = R"(
  optional Engine engine = 1 [default = DEFAULT];  // Ignored.
  optional int32 axis = 2 [default = 1];  // The axis of the classes.)",
                                       .cases = [](Cases& c) {
                                         c.add("rows", "", {normal({5, 7})});
                                         c.add("pixels", "engine: CAFFE", {normal({2, 5, 3, 4})});
                                         c.add("last_axis", "axis: -1", {normal({2, 3, 2, 9})});
                                         c.add("first_axis", "axis: 0", {normal({4, 3, 2})});
                                         c.add("wide", "", {normal({2, 521})});
                                       }});

}  // namespace
}  // namespace lungo

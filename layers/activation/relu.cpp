#include "device/elementwise.hpp"
#include "layer/bf16_layer.hpp"
#include "layer/fusion.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

template <typename T>
LUNGO_KERNEL void relu(Index i, const T* x, float slope, T* y) {
  y[i] = rectify(x[i], slope);
}

template <typename T>
LUNGO_KERNEL void relu_backward(Index i, const T* value, const T* dy, float slope, T* dx) {
  dx[i] = rectify_gradient(dy[i], value[i], slope);
}

class Relu : public Layer, public Follower, public AllAlike<Relu> {
 public:
  explicit Relu(const LayerSpec& spec)
      : slope_(spec.params.child("relu_param").get<float>("negative_slope")) {}

  bool join(Tail& tail) const override {
    if (output_shows_sign()) tail.slope = slope_;
    return output_shows_sign();
  }

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    output_shows_sign() ? r.backward_reads({}, {0}) : r.backward_reads({0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    in_precision(precision(), [&]<typename T>(As<T> as) {
      parallel_for<relu<T>>(c.device, c.inputs[0].count(), as(c.inputs[0].data), slope_,
                            as(c.outputs[0].data));
    });
  }

  void backward(const Context& c) const override {
    const Tensor& value = output_shows_sign() ? c.outputs[0] : c.inputs[0];
    in_precision(precision(), [&]<typename T>(As<T> as) {
      parallel_for<relu_backward<T>>(c.device, value.count(), as(value.data),
                                     as(c.output_gradients[0].data), slope_,
                                     as(c.input_gradients[0].data));
    });
  }

  void to_onnx(const Translation& t) const {
    const Wire x = t.bottom();
    t.give(slope_ == 0 ? op("Relu", {x}) : op("LeakyRelu", {x}, {{"alpha", slope_}}));
  }

 private:
  bool output_shows_sign() const { return slope_ >= 0; }

  float slope_;
};

const RegisterLayer<Relu> kRelu(
    {.name = "ReLU",
     .summary = "Multiplies negative values by `negative_slope`, which is 0 by default.",
     .options = {"relu_param"},
     .schema = R"(
  optional float negative_slope = 1 [default = 0];  // Multiplies negative values.
  optional Engine engine = 2 [default = DEFAULT];  // Ignored.)",
     .cases = [](Cases& c) {
       c.add("plain", "", {separated({2, 3, 5, 7})});
       c.add("leaky", "negative_slope: 0.1 engine: CAFFE", {separated({2, 16, 3, 3})});
       c.add("negative_slope", "negative_slope: -0.5", {separated({3, 19})});
     }});

}  // namespace
}  // namespace lungo

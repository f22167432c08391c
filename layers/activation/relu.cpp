#include "device/elementwise.hpp"
#include "layer/bf16_layer.hpp"
#include "layer/fusion.hpp"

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

 private:
  bool output_shows_sign() const { return slope_ >= 0; }

  float slope_;
};

const RegisterLayer<Relu> kRelu(
    {.name = "ReLU",
     .summary = "Multiplies negative values by `negative_slope`, which is 0 by default.",
     .options = {"relu_param"}});

}  // namespace
}  // namespace lungo

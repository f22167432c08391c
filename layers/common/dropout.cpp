#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

// The mask is drawn again for backward, and by a value's place in Caffe's order whatever the
// layout.
LUNGO_KERNEL void drop(Index position, Index c, ChannelView planar, Random random, float ratio,
                       float divisor, const float* x, float* y) {
  const Index i = position * planar.channels + c;
  y[i] = random.uniform(planar.index(position, c)) >= ratio ? x[i] / divisor : 0;
}

class Dropout : public Layer {
 public:
  explicit Dropout(const LayerSpec& spec) {
    const Params params = spec.params.child("dropout_param");
    ratio_ = params.get<float>("dropout_ratio");
    if (!(ratio_ >= 0 && ratio_ < 1)) {
      throw Error(params.where("dropout_ratio"), "its `dropout_ratio` is out of range",
                  "make it at least 0 and less than 1");
    }
    const bool scales_in_training = params.get<bool>("scale_train");
    const bool trains = spec.phase == Phase::kTrain;
    if (scales_in_training == trains) divisor_ = trains ? 1 - ratio_ : 1 / (1 - ratio_);
    if (!scales_in_training) factor_in_test_ = 1 - ratio_;
    if (!trains) ratio_ = 0;
  }

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_reads({});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override { apply(c, c.inputs[0], c.outputs[0].data); }
  void backward(const Context& c) const override {
    apply(c, c.output_gradients[0], c.input_gradients[0].data);
  }

  void to_onnx(const Translation& t) const { t.give(t.bottom() * factor_in_test_); }

 private:
  void apply(const Context& c, const Tensor& x, float* y) const {
    if (ratio_ == 0 && divisor_ == 1) return c.device.copy(x.data, y, x.count());
    if (ratio_ == 0) return rescale(c.device, x.count(), x.data, 1 / divisor_, 0, y);
    const ChannelView planar = c.layout == Layout::kPlanar
                                   ? ChannelView{1, x.count(), 1}
                                   : ChannelView::of(x.shape, Layout::kPlanar);
    parallel_for<drop>(c.device, Grid{planar.positions(), planar.channels}, planar,
                       c.random_for(x.shape), ratio_, divisor_, x.data, y);
  }

  float ratio_;
  float divisor_ = 1;  // Of the values that are kept.
  float factor_in_test_ = 1;
};

const RegisterLayer<Dropout> kDropout(
    {.name = "Dropout",
     .summary =
         "Zeroes values at random in training, and scales so that testing has the same mean.",
     .options = {"dropout_param"},
     .schema = R"(
  optional float dropout_ratio = 1 [default = 0.5];  // The chance that a value is zeroed.
  // Fast R-CNN's. If false, values are scaled down in testing instead of up in training.
  optional bool scale_train = 7001 [default = true];)",
     .cases = [](Cases& c) {
       c.add("half", "", {normal({2, 5, 3, 7})});
       c.add("ratio", "dropout_ratio: 0.2", {normal({3, 33})});
       c.add("none", "dropout_ratio: 0", {normal({2, 3, 2, 2})});
       c.add("test", "", {normal({2, 5, 3, 7})}, 1, Phase::kTest);
       c.add("unscaled", "scale_train: false", {normal({2, 5, 3, 7})});
       c.add("scaled_in_test", "dropout_ratio: 0.2 scale_train: false", {normal({3, 7})}, 1,
             Phase::kTest);
     }});

}  // namespace
}  // namespace lungo

#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

struct Rectify {
  LUNGO_KERNEL void operator()(Index i, Index c) const {
    y[i] = activations::Relu{slopes[c]}(x[i]);
  }

  const float* x;
  const float* slopes;
  float* y;
};

struct InputGradient {
  LUNGO_KERNEL void operator()(Index i, Index c) const {
    dx[i] = x[i] > 0 ? dy[i] : slopes[c] * dy[i];
  }

  const float* x;
  const float* slopes;
  const float* dy;
  float* dx;
};

struct SlopeGradient {
  LUNGO_KERNEL Pair operator()(Index i, Index /*c*/) const {
    return {dy[i] * (x[i] > 0 ? 0 : x[i])};
  }

  const float* x;
  const float* dy;
};

class Prelu : public Layer {
 public:
  explicit Prelu(const LayerSpec& spec)
      : params_(spec.params.child("prelu_param")), shared_(params_.get<bool>("channel_shared")) {}

  void declare(Declaration& d) const override {
    d.require_rank(2);
    d.weight(shared_ ? Shape{} : Shape{d.inputs[0][1]},
             params_.has("filler") ? Filler(params_.child("filler")) : Filler(0.25F));
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_scratch = {sum_scratch_floats(r.device, view_of(r.inputs[0], r.layout))};
    r.backward_reads({0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    for_each_value(c.device, view_of(c.inputs[0].shape, c.layout),
                   Rectify{c.inputs[0].data, c.weights[0].data, c.outputs[0].data});
  }

  void backward(const Context& c) const override {
    const ChannelView view = view_of(c.inputs[0].shape, c.layout);
    const float* x = c.inputs[0].data;
    const float* dy = c.output_gradients[0].data;
    if (float* slope_gradients = c.weight_gradients[0].data) {
      sum_channels(c.device, view, SlopeGradient{x, dy}, AddSumsTo{slope_gradients}, c.scratch[0]);
    }
    if (float* dx = c.input_gradients[0].data) {
      for_each_value(c.device, view, InputGradient{x, c.weights[0].data, dy, dx});
    }
  }

  static void to_onnx(const Translation& t) {
    t.give(op("PRelu", {t.bottom(), t.channel_weight(0)}));
  }

 private:
  ChannelView view_of(const Shape& shape, Layout layout) const {
    return shared_ ? ChannelView{1, 1, shape.count()} : ChannelView::of(shape, layout);
  }

  Params params_;
  bool shared_;
};

const RegisterLayer<Prelu> kPrelu(
    {.name = "PReLU",
     .summary = "A ReLU that learns its negative slope, for each channel or for all.",
     .options = {"prelu_param"},
     .schema = R"(
  optional FillerParameter filler = 1;  // The first slopes. By default 0.25.
  optional bool channel_shared = 2 [default = false];  // One slope serves all channels.)",
     .cases = [](Cases& c) {
       c.add("channels", "", {separated({2, 5, 3, 3})});
       c.add("rows", "filler { value: 0.1 }", {separated({5, 7})});
       c.add("shared", "channel_shared: true", {separated({2, 3, 2, 3})});
     }});

}  // namespace
}  // namespace lungo

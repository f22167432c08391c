// A plugin as version 0.1 has them written. Never edit it: it must go on building as it is.
#include <lungo/channels.hpp>
#include <lungo/layer.hpp>

namespace {

using namespace lungo;

struct Amplify {
  LUNGO_KERNEL void operator()(Index i, Index c) const { y[i] = (offset + gain[c]) * x[i]; }

  float offset;
  const float* gain;
  const float* x;
  float* y;
};

struct Products {
  LUNGO_KERNEL Pair operator()(Index i, Index /*c*/) const { return {x[i] * dy[i], 0}; }

  const float* x;
  const float* dy;
};

class Gain : public Layer {
 public:
  explicit Gain(const LayerSpec& spec) : params_(spec.params.child("gain_param")) {
    if (offset() < 0) throw Error(params_.where("offset"), "its offset is negative", "raise it");
  }

  void declare(Declaration& d) const override {
    d.require_rank(2);
    d.weight({d.inputs[0][1]}, Filler(params_.child("filler")));
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.backward_scratch = {sum_scratch_floats(r.device, ChannelView::of(r.inputs[0], r.layout))};
    r.backward_reads({0});
  }

  void forward(const Context& c) const override { amplify(c, c.inputs[0], c.outputs[0]); }

  void backward(const Context& c) const override {
    const Tensor& dy = c.output_gradients[0];
    sum_channels(c.device, ChannelView::of(dy.shape, c.layout), Products{c.inputs[0].data, dy.data},
                 AddSumsTo{c.weight_gradients[0].data}, c.scratch[0]);
    if (c.input_gradients[0]) amplify(c, dy, c.input_gradients[0]);
  }

 private:
  float offset() const { return params_.get<float>("offset"); }

  void amplify(const Context& c, const Tensor& x, const Tensor& y) const {
    for_each_value(c.device, ChannelView::of(x.shape, c.layout),
                   Amplify{offset(), c.weights[0].data, x.data, y.data});
  }

  Params params_;
};

const RegisterLayer<Gain> kGain({.name = "Gain",
                                 .summary = "Multiplies each channel by a weight of its own.",
                                 .options = {"gain_param"},
                                 .schema = "optional float offset = 1 [default = 1];"
                                           "optional FillerParameter filler = 2;"});

}  // namespace

#include "device/elementwise.hpp"
#include "layers/common/broadcast.hpp"

namespace lungo {
namespace {

class Bias : public Layer {
 public:
  explicit Bias(const LayerSpec& spec)
      : params_(spec.params.child("bias_param")), broadcast_(params_, spec.inputs) {}

  void declare(Declaration& d) const override {
    const Shape shape = broadcast_.operand_shape(d.inputs);
    if (!broadcast_.from_input()) d.weight(shape, Filler(params_.child("filler")));
    d.output(d.inputs[0]);
    if (broadcast_.per_channel()) d.layouts = Layouts::kAny;
    d.scales_channels =
        !broadcast_.from_input() && shape.rank() == 1 && broadcast_.axis_of(d.inputs[0]) == 1;
    d.samples_apart = broadcast_.keeps_samples_apart(d.inputs[0], shape);
  }

  void reserve(Reservation& r) const override {
    const Shape operand = broadcast_.operand_shape(r.inputs);
    r.backward_scratch = {
        sum_scratch_floats(r.device, broadcast_.view(r.inputs[0], operand, r.layout))};
    r.backward_reads({});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    apply_epilogue(c.device, view(c), c.inputs[0].data, {.shift = bias(c).data}, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const Tensor& dy = c.output_gradients[0];
    const Tensor& dbias = broadcast_.from_input() ? c.input_gradients[1] : c.weight_gradients[0];
    if (broadcast_.from_input() && dbias) c.device.zero(dbias.data, dbias.count());
    if (dbias) add_channel_sums(c.device, view(c), dy.data, 1, dbias.data, c.scratch[0]);
    if (c.input_gradients[0]) c.device.copy(dy.data, c.input_gradients[0].data, dy.count());
  }

  void to_onnx(const Translation& t) const { t.give(t.bottom() + broadcast_.lined_up_operand(t)); }

 private:
  const Tensor& bias(const Context& c) const {
    return broadcast_.from_input() ? c.inputs[1] : c.weights[0];
  }
  ChannelView view(const Context& c) const {
    return broadcast_.view(c.inputs[0].shape, bias(c).shape, c.layout);
  }

  Params params_;
  Broadcast broadcast_;
};

const RegisterLayer<Bias> kBias(
    {.name = "Bias",
     .summary = "Adds a weight or a second bottom, repeated along the axes that it lacks.",
     .inputs = {1, 2},
     .options = {"bias_param"},
     .schema = R"(
  optional int32 axis = 1 [default = 1];  // Where the bias's axes start in the bottom.
  optional int32 num_axes = 2 [default = 1];  // How many a weight has, or -1 for all that follow.
  optional FillerParameter filler = 3;  // The first weight. By default 0.)",
     .cases = [](Cases& c) {
       c.add("channels", "filler { value: 2 }", {normal({2, 5, 3, 3})});
       c.add("two_axes", "axis: 0 num_axes: 2", {normal({2, 3, 4, 5})});
       c.add("trailing_axes", "axis: -2 num_axes: -1", {normal({2, 3, 4, 5})});
       c.add("scalar", "num_axes: 0", {normal({2, 3, 2, 2})});
       c.add("bottom", "", {normal({2, 3, 4, 5}), normal({3, 4})});
       c.add("scalar_bottom", "", {normal({2, 3, 2, 2}), normal({})});
     }});

}  // namespace
}  // namespace lungo

#include "device/elementwise.hpp"
#include "layers/common/broadcast.hpp"

namespace lungo {
namespace {

class Scale : public Layer {
 public:
  explicit Scale(const LayerSpec& spec)
      : params_(spec.params.child("scale_param")),
        broadcast_(params_, spec.inputs),
        has_bias_(params_.get<bool>("bias_term")) {}

  void declare(Declaration& d) const override {
    const Shape shape = broadcast_.operand_shape(d.inputs);
    if (!broadcast_.from_input()) {
      d.weight(shape, params_.has("filler") ? Filler(params_.child("filler")) : Filler(1));
    }
    if (has_bias_) d.weight(shape, Filler(params_.child("bias_filler")));
    d.output(d.inputs[0]);
    if (broadcast_.per_channel()) {
      d.layouts = Layouts::kAny;
      d.as_epilogue = Epilogue{.scales = true, .shifts = has_bias_};
    }
    d.scales_channels =
        !broadcast_.from_input() && shape.rank() == 1 && broadcast_.axis_of(d.inputs[0]) == 1;
    d.samples_apart = broadcast_.keeps_samples_apart(d.inputs[0], shape);
  }

  void reserve(Reservation& r) const override {
    const Shape operand = broadcast_.operand_shape(r.inputs);
    r.backward_scratch = {
        sum_scratch_floats(r.device, broadcast_.view(r.inputs[0], operand, r.layout))};
    r.backward_reads({});
    if (broadcast_.from_input()) r.backward_inputs->push_back(1);
    if (broadcast_.from_input() ? r.wants_input_gradient[1] : r.wants_weight_gradient[0]) {
      r.backward_inputs->push_back(0);
    }
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    apply_epilogue(c.device, view(c), c.inputs[0].data,
                   {scale(c).data, has_bias_ ? c.weights.back().data : nullptr}, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const float* dy = c.output_gradients[0].data;
    const Tensor& dscale = broadcast_.from_input() ? c.input_gradients[1] : c.weight_gradients[0];
    float* dbias = has_bias_ ? c.weight_gradients.back().data : nullptr;
    if (broadcast_.from_input() && dscale) c.device.zero(dscale.data, dscale.count());
    if (dscale || dbias != nullptr) {
      add_channel_products(c.device, view(c), dy, dscale ? c.inputs[0].data : dy, dbias,
                           dscale.data, c.scratch[0]);
    }
    if (c.input_gradients[0]) {
      apply_epilogue(c.device, view(c), dy, {scale(c).data}, c.input_gradients[0].data);
    }
  }

  void to_onnx(const Translation& t) const {
    const Wire y = t.bottom() * broadcast_.lined_up_operand(t);
    t.give(has_bias_ ? y + broadcast_.lined_up_weight(t, t.weights() - 1) : y);
  }

 private:
  const Tensor& scale(const Context& c) const {
    return broadcast_.from_input() ? c.inputs[1] : c.weights[0];
  }
  ChannelView view(const Context& c) const {
    return broadcast_.view(c.inputs[0].shape, scale(c).shape, c.layout);
  }

  Params params_;
  Broadcast broadcast_;
  bool has_bias_;
};

const RegisterLayer<Scale> kScale(
    {.name = "Scale",
     .summary = "Multiplies by a weight or by a second bottom, and can add a bias.",
     .inputs = {1, 2},
     .options = {"scale_param"},
     .schema = R"(
  optional int32 axis = 1 [default = 1];  // Where the scale's axes start in the bottom.
  optional int32 num_axes = 2 [default = 1];  // How many a weight has, or -1 for all that follow.
  optional FillerParameter filler = 3;  // The first scale. By default 1.
  optional bool bias_term = 4 [default = false];  // Learns a bias of the same shape.
  optional FillerParameter bias_filler = 5;  // The first bias. By default 0.)",
     .cases = [](Cases& c) {
       c.add("channels", "", {normal({2, 5, 3, 3})});
       c.add("bias", "bias_term: true", {normal({2, 16, 3, 2})});
       c.add_layer("bias_alone", "param { lr_mult: 0 } scale_param { bias_term: true }",
                   {normal({3, 7})});
       c.add("wide", "bias_term: true", {normal({2, 521, 1, 2})});
       c.add("two_axes", "axis: 0 num_axes: 2 bias_term: true", {normal({2, 3, 4, 5})});
       c.add("trailing_axes", "axis: -2 num_axes: -1", {normal({2, 3, 4, 5})});
       c.add("scalar", "num_axes: 0 bias_term: true", {normal({2, 3, 2, 2})});
       c.add("bottom", "axis: 0", {normal({2, 3, 4, 5}), normal({2, 3})});
       c.add("bottom_and_bias", "bias_term: true", {normal({2, 3, 4, 5}), normal({3, 4})});
       c.add("whole_bottom", "axis: 0", {normal({2, 3, 2, 2}), normal({2, 3, 2, 2})});
       c.add("scalar_bottom", "", {normal({2, 3, 2, 2}), normal({})});
     }});

}  // namespace
}  // namespace lungo

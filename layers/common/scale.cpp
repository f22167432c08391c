#include "layers/common/broadcast.hpp"

namespace lungo {
namespace {

class Scale : public Broadcast {
 public:
  explicit Scale(const LayerSpec& spec)
      : Broadcast(spec.params.child("scale_param"), spec.inputs, 1) {
    const Params params = spec.params.child("scale_param");
    if (params.get<bool>("bias_term")) bias_.emplace(params.child("bias_filler"));
  }

  void declare(Declaration& d) const override {
    Broadcast::declare(d);
    if (bias_) d.weight(operand_shape(d.inputs), *bias_);
    if (per_channel()) d.as_epilogue = Epilogue{.scales = true, .shifts = bias_.has_value()};
  }

  void reserve(Reservation& r) const override {
    Broadcast::reserve(r);
    if (from_input()) r.backward_inputs->push_back(1);
    if (from_input() ? r.wants_input_gradient[1] : r.wants_weight_gradient[0])
      r.backward_inputs->push_back(0);
  }

  void forward(const Context& c) const override {
    apply_epilogue(c.device, view(c), c.inputs[0],
                   {operand(c).data, bias_ ? c.weights.back().data : nullptr}, c.outputs[0]);
  }

  void backward(const Context& c) const override {
    const float* dy = c.output_gradients[0].data;
    float* dscale = operand_gradient(c);
    float* dbias = bias_ ? c.weight_gradients.back().data : nullptr;
    if (dscale != nullptr || dbias != nullptr) {
      add_channel_products(c.device, view(c), dy, dscale != nullptr ? c.inputs[0].data : dy, dbias,
                           dscale, c.scratch[0]);
    }
    if (c.input_gradients[0])
      apply_epilogue(c.device, view(c), dy, {operand(c).data}, c.input_gradients[0]);
  }

  void to_onnx(const Translation& t) const {
    const Wire y = t.bottom() * lined_up_operand(t);
    t.give(bias_ ? y + lined_up_weight(t, t.weights() - 1) : y);
  }

 private:
  std::optional<Filler> bias_;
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

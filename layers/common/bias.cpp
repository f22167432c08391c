#include "layers/common/broadcast.hpp"

namespace lungo {
namespace {

class Bias : public Broadcast {
 public:
  explicit Bias(const LayerSpec& spec)
      : Broadcast(spec.params.child("bias_param"), spec.inputs, 0) {}

  void forward(const Context& c) const override {
    apply_epilogue(c.device, view(c), c.inputs[0], {.shift = operand(c).data}, c.outputs[0]);
  }

  void backward(const Context& c) const override {
    const Tensor& dy = c.output_gradients[0];
    if (float* dbias = operand_gradient(c))
      add_channel_sums(c.device, view(c), dy, 1, dbias, c.scratch[0]);
    if (c.input_gradients[0]) c.device.copy(dy.data, c.input_gradients[0].data, dy.count());
  }

  void to_onnx(const Translation& t) const { t.give(t.bottom() + lined_up_operand(t)); }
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

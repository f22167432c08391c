#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "layers/vision/window_options.hpp"

namespace lungo {
namespace {

// The convolution that takes this layer's top to its bottom, run the other way.
class Deconvolution : public Layer {
 public:
  explicit Deconvolution(const LayerSpec& spec) : options_(spec) {}

  void declare(Declaration& d) const override {
    d.require_equal_inputs();
    const Convolution reverse = reverse_of(d.inputs[0], d.layout);
    options_.declare(d, reverse, reverse.input);
    if (d.filter_axis) d.filter_axis = 1;
    if (d.device == nullptr) return;
    const Convolver& convolver = backend(*d.device).convolver(reverse);
    d.kernel = convolver.name();
    d.kernel_compiles = !convolver.is_own();
  }

  void reserve(Reservation& r) const override {
    const Convolution reverse = reverse_of(r.inputs[0], r.layout);
    const bool wants_filters = r.wants_weight_gradient[0];
    const bool wants_data = std::ranges::count(r.wants_input_gradient, true) > 0;
    Backend& device = backend(r.device);
    r.forward_scratch = {device.workspace_floats(reverse, Direction::kBackwardData)};
    r.backward_scratch = {
        std::max(wants_data ? device.workspace_floats(reverse, Direction::kForward) : 0,
                 wants_filters ? device.workspace_floats(reverse, Direction::kBackwardWeights) : 0),
        sum_scratch_floats(device, top_view(reverse))};
    r.backward_outputs.emplace();
    if (!wants_filters) r.backward_inputs.emplace();
  }

  void forward(const Context& c) const override {
    const Convolution reverse = reverse_of(c.inputs[0].shape, c.layout);
    if (reverse.batch == 0) return;
    for (std::size_t i = 0; i < c.inputs.size(); ++i) {
      float* y = c.outputs[i].data;
      backend(c.device).convolver(reverse).backward_data(reverse, c.inputs[i].data,
                                                         c.weights[0].data, y, c.scratch[0]);
      if (options_.has_bias())
        apply_epilogue(c.device, top_view(reverse), y, {.shift = c.weights[1].data}, y);
    }
  }

  void backward(const Context& c) const override {
    const Convolution reverse = reverse_of(c.inputs[0].shape, c.layout);
    if (reverse.batch == 0) return;
    Convolver& chosen = backend(c.device).convolver(reverse);
    for (std::size_t i = 0; i < c.inputs.size(); ++i) {
      const float* dy = c.output_gradients[i].data;
      if (options_.has_bias() && c.weight_gradients[1]) {
        add_channel_sums(c.device, top_view(reverse), dy, 1, c.weight_gradients[1].data,
                         c.scratch[1]);
      }
      if (c.weight_gradients[0]) {
        chosen.backward_weights(reverse, dy, c.inputs[i].data, c.weight_gradients[0].data,
                                c.scratch[0]);
      }
      if (c.input_gradients[i]) {
        chosen.forward(reverse, dy, c.weights[0].data, {}, c.input_gradients[i].data, c.scratch[0]);
      }
    }
  }

  void to_onnx(const Translation& t) const { options_.to_onnx(t, "ConvTranspose"); }

 private:
  Convolution reverse_of(const Shape& input, Layout layout) const {
    Convolution reverse = options_.convolution_onto(input);
    reverse.layout = layout;
    return reverse;
  }

  static ChannelView top_view(const Convolution& reverse) {
    return ChannelView::of({reverse.batch, reverse.in_channels, reverse.input.count()},
                           reverse.layout);
  }

  ConvolutionOptions options_;
};

const RegisterLayer<Deconvolution> kDeconvolution(
    {.name = "Deconvolution",
     .summary = "A transposed convolution, which enlarges by its stride.",
     .inputs = {1, Arity::kAny},
     .outputs = {1, Arity::kAny},
     .options = {"convolution_param"},
     .cases = [](Cases& c) {
       c.add("plain", "num_output: 4 kernel_size: 3", {normal({2, 3, 4, 5})});
       c.add("doubling", "num_output: 17 kernel_size: 4 stride: 2 pad: 1", {normal({2, 16, 3, 4})});
       c.add("depthwise", "num_output: 5 group: 5 kernel_size: 4 stride: 2 bias_term: false",
             {normal({1, 5, 3, 3})});
       c.add("grouped_dilated",
             "num_output: 6 group: 2 kernel_size: [2, 3] dilation: 2 stride: [3, 1]",
             {normal({3, 4, 2, 3})});
       c.add("pointwise", "num_output: 7 kernel_size: 1", {normal({2, 9, 3, 2})});
       c.add("gaps", "num_output: 3 kernel_size: 1 stride: 2", {normal({2, 2, 3, 2})});
       c.add("three_axes", "num_output: 2 kernel_size: 2 stride: 2", {normal({2, 3, 2, 3, 2})});
       c.add("two_bottoms", "num_output: 3 kernel_size: 2",
             {normal({2, 2, 3, 3}), normal({2, 2, 3, 3})}, 2);
     }});

}  // namespace
}  // namespace lungo

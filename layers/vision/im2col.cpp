#include "device/im2col_convolution.hpp"
#include "layers/vision/window_options.hpp"

namespace lungo {
namespace {

class Im2col : public Layer {
 public:
  explicit Im2col(const LayerSpec& spec) : options_(spec, ConvolutionOptions::Filters::kNone) {}

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    const Convolution problem = options_.convolution_of(input);
    const Shape batch = input.slice(0, input.rank() - problem.input.rank() - 1);
    const Index patch = Shape{problem.in_channels}.append(problem.kernel).count();
    d.output(batch.append({patch}).append(problem.output));
    d.samples_apart = batch.rank() > 0;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    unfold_patches(c.device, options_.convolution_of(c.inputs[0].shape), c.inputs[0].data,
                   c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    fold_patches(c.device, options_.convolution_of(c.inputs[0].shape), c.output_gradients[0].data,
                 c.input_gradients[0].data);
  }

 private:
  ConvolutionOptions options_;
};

const RegisterLayer<Im2col> kIm2col(
    {.name = "Im2col",
     .summary = "Lays out each window that a convolution would read along the channels.",
     .options = {"convolution_param"},
     .cases = [](Cases& c) {
       c.add("plain", "kernel_size: 3", {normal({2, 3, 4, 5})});
       c.add("options",
             "kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 1 pad_h: 1 pad_w: 2 dilation: 2",
             {normal({2, 2, 6, 4})});
       c.add("three_axes", "kernel_size: [2, 1, 3] stride: 2 pad: 1", {normal({2, 2, 3, 2, 4})});
       c.add("axis", "kernel_size: 2 axis: 2 force_nd_im2col: true", {normal({2, 3, 2, 5})});
     }});

}  // namespace
}  // namespace lungo

// Small nets that lie between two convolutions, so that their activations are in bf16.
#include "verify/self_test.hpp"

#include <fmt/core.h>

namespace lungo::verify {
namespace {

std::string layer(const char* type, const std::string& options = "") {
  return fmt::format("layer {{ type: '{}' bottom: 'y' top: 'y' {} }}\n", type, options);
}

std::string convolution(const std::string& name, const std::string& options) {
  return layer("Convolution", fmt::format("name: '{}' convolution_param {{ {} }}", name, options));
}

// The layers take `y`, which starts as x0, and may add `z`, which is x1.
Specimen between_convolutions(const std::vector<Draw>& inputs, const std::string& layers) {
  std::string text;
  if (inputs.size() > 1) text += identity_convolution("x1", "z", inputs[1].shape[1]);
  text += identity_convolution("x0", "y", inputs[0].shape[1]) + layers;
  return {inputs, text + convolution("last", "num_output: 5 kernel_size: 1")};
}

}  // namespace

std::vector<std::pair<std::string, Specimen>> bf16_cases() {
  const Draw wide = normal({3, 72, 9, 10});
  const Draw apart = separated({2, 8, 3, 4});
  const std::string norm = layer("BatchNorm", "name: 'norm'") +
                           layer("Scale", "name: 'scale' scale_param { bias_term: true }");
  const std::string add = layer("Eltwise", "bottom: 'z'");
  const std::string leaky = layer("ReLU", "relu_param { negative_slope: 0.1 }");
  const std::string pool = layer("Pooling", "pooling_param { kernel_size: 2 }");
  const std::string same = "num_output: 72 kernel_size: 3 pad: 1 ";
  const std::string branch =
      "layer { name: 'branch' type: 'Convolution' bottom: 'y' top: 'z'\n"
      "  convolution_param { num_output: 72 kernel_size: 1 } }\n";
  return {
      {"3x3", between_convolutions({wide, wide}, convolution("conv", same) + add)},
      {"strided", between_convolutions({wide}, convolution("conv", same + "stride: 2"))},
      {"depthwise", between_convolutions({wide}, convolution("conv", same + "group: 72"))},
      {"batch_statistics",
       between_convolutions({wide}, convolution("conv", same + "bias_term: false") +
                                        layer("BatchNorm", "name: 'norm'"))},
      {"first_layer", between_convolutions({normal({2, 3, 9, 10})}, convolution("conv", same))},
      {"deconvolution",
       between_convolutions(
           {normal({2, 3, 5, 4})},
           layer("Deconvolution",
                 "name: 'up' convolution_param { num_output: 6 kernel_size: 2 stride: 2 }"))},
      {"folded",
       between_convolutions(
           {wide},
           convolution("conv", same) +
               layer("BatchNorm", "name: 'norm' batch_norm_param { use_global_stats: true }"))},
      {"rectified", between_convolutions({apart}, leaky)},
      {"normalized", between_convolutions({apart}, norm + leaky)},
      {"residual", between_convolutions({apart, apart}, norm + add + leaky)},
      {"maximum", between_convolutions({apart}, pool + leaky)},
      {"average", between_convolutions(
                      {wide}, layer("Pooling", "pooling_param { pool: AVE kernel_size: 3 }"))},
      {"fan_out", between_convolutions({wide}, branch + layer("Eltwise", "bottom: ['z', 'z']"))},
      {"joined", between_convolutions({normal({2, 8, 3, 4}), normal({2, 16, 6, 8})},
                                      layer("Upsample", "upsample_param { scale: 2 }") +
                                          layer("Concat", "bottom: 'z'"))}};
}

}  // namespace lungo::verify

#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> deconvolution_cases() {
  return {
      {"Deconvolution/plain",
       "convolution_param { num_output: 4 kernel_size: 3 }",
       {normal({2, 3, 4, 5})}},
      {"Deconvolution/doubling",
       "convolution_param { num_output: 17 kernel_size: 4 stride: 2 pad: 1 }",
       {normal({2, 16, 3, 4})}},
      {"Deconvolution/depthwise",
       "convolution_param { num_output: 5 group: 5 kernel_size: 4 stride: 2 bias_term: false }",
       {normal({1, 5, 3, 3})}},
      {"Deconvolution/grouped_dilated",
       "convolution_param { num_output: 6 group: 2 kernel_size: [2, 3] dilation: 2 stride: [3, 1] "
       "}",
       {normal({3, 4, 2, 3})}},
      {"Deconvolution/pointwise",
       "convolution_param { num_output: 7 kernel_size: 1 }",
       {normal({2, 9, 3, 2})}},
      {"Deconvolution/gaps",
       "convolution_param { num_output: 3 kernel_size: 1 stride: 2 }",
       {normal({2, 2, 3, 2})}},
      {"Deconvolution/three_axes",
       "convolution_param { num_output: 2 kernel_size: 2 stride: 2 }",
       {normal({2, 3, 2, 3, 2})}},
      {"Deconvolution/two_bottoms",
       "convolution_param { num_output: 3 kernel_size: 2 }",
       {normal({2, 2, 3, 3}), normal({2, 2, 3, 3})},
       2},
  };
}

const RegisterCases kDeconvolutionCases(deconvolution_cases);

}  // namespace
}  // namespace lungo::verify

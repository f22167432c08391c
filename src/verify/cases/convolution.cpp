#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> convolution_cases() {
  return {
      {"Convolution/plain",
       "convolution_param { num_output: 4 kernel_size: 3 }",
       {normal({2, 3, 5, 7})}},
      {"Convolution/padded",
       "convolution_param { num_output: 32 kernel_size: 3 pad: 1 bias_term: false }",
       {normal({2, 16, 5, 4})}},
      {"Convolution/strided",
       "convolution_param { num_output: 17 kernel_size: 5 stride: 2 pad: 2 }",
       {normal({3, 3, 8, 9})}},
      {"Convolution/pointwise",
       "convolution_param { num_output: 7 kernel_size: 1 }",
       {normal({2, 19, 3, 5})}},
      {"Convolution/pointwise_strided",
       "convolution_param { num_output: 16 kernel_size: 1 stride: 2 }",
       {normal({2, 16, 5, 6})}},
      {"Convolution/wide",
       "convolution_param { num_output: 521 kernel_size: 1 }",
       {normal({1, 5, 2, 3})}},
      {"Convolution/one_channel",
       "convolution_param { num_output: 1 kernel_size: 2 stride: 3 }",
       {normal({2, 1, 7, 6})}},
      {"Convolution/whole_picture",
       "convolution_param { num_output: 5 kernel_size: [3, 4] }",
       {normal({2, 3, 3, 4})}},
      {"Convolution/pad_beyond_kernel",
       "convolution_param { num_output: 3 kernel_size: 2 pad: 3 }",
       {normal({2, 5, 2, 3})}},
      {"Convolution/height_and_width",
       "convolution_param { num_output: 5 kernel_h: 3 kernel_w: 2 stride_h: 1 stride_w: 2 pad_h: 2 "
       "pad_w: 0 }",
       {normal({2, 3, 4, 7})}},
      {"Convolution/dilated",
       "convolution_param { num_output: 5 kernel_size: 3 dilation: [2, 3] pad: [1, 3] stride: [2, "
       "1] }",
       {normal({2, 3, 8, 5})}},
      {"Convolution/grouped",
       "convolution_param { num_output: 9 kernel_size: 3 group: 3 pad: 1 }",
       {normal({2, 6, 4, 5})}},
      {"Convolution/depthwise",
       "convolution_param { num_output: 32 kernel_size: 3 group: 32 pad: 1 engine: CAFFE }",
       {normal({2, 32, 5, 4})}},
      {"Convolution/depthwise_strided",
       "convolution_param { num_output: 19 kernel_size: 3 group: 19 pad: 1 stride: 2 }",
       {normal({2, 19, 6, 7})}},
      {"Convolution/depthwise_dilated",
       "convolution_param { num_output: 10 kernel_size: 3 group: 5 pad: 2 dilation: 2 }",
       {normal({2, 5, 5, 6})}},
      {"Convolution/two_bottoms", "convolution_param { num_output: 4 kernel_size: 2 }",
       std::vector(2, normal({2, 3, 4, 3})), 2},
      {"Convolution/forced_nd",
       "convolution_param { num_output: 4 kernel_size: 3 force_nd_im2col: true }",
       {normal({2, 3, 4, 5})}},
      {"Convolution/no_spatial_axis",
       "convolution_param { num_output: 4 kernel_size: 1 axis: -1 }",
       {normal({2, 3, 5})}},
      {"Convolution/one_axis",
       "convolution_param { num_output: 4 kernel_size: 3 stride: 2 pad: 1 }",
       {normal({2, 3, 9})}},
      {"Convolution/three_axes",
       "convolution_param { num_output: 4 group: 2 kernel_size: [2, 3, 2] stride: [1, 2, 1] pad: "
       "[1, 0, 1] dilation: [1, 1, 2] }",
       {normal({2, 4, 3, 5, 4})}},
      {"Convolution/channels_third",
       "convolution_param { num_output: 4 kernel_size: 2 axis: 2 }",
       {normal({2, 2, 3, 4, 3})}},
      {"Convolution/no_batch",
       "convolution_param { num_output: 4 kernel_size: 2 axis: 0 }",
       {normal({3, 2, 4, 3})}},

      {"ConvolutionDepthwise/implied",
       "convolution_param { num_output: 17 kernel_size: 3 pad: 1 stride: 2 }",
       {normal({2, 17, 5, 6})}},
      {"ConvolutionDepthwise/no_num_output",
       "convolution_param { kernel_size: 2 bias_term: false }",
       {normal({2, 3, 4, 3})}},
      {"DepthwiseConvolution/multiplied",
       "convolution_param { num_output: 6 group: 3 kernel_size: 3 }",
       {normal({2, 3, 5, 4})}},

      {"Im2col/plain", "convolution_param { kernel_size: 3 }", {normal({2, 3, 4, 5})}},
      {"Im2col/options",
       "convolution_param { kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 1 pad_h: 1 pad_w: 2 "
       "dilation: 2 }",
       {normal({2, 2, 6, 4})}},
      {"Im2col/three_axes",
       "convolution_param { kernel_size: [2, 1, 3] stride: 2 pad: 1 }",
       {normal({2, 2, 3, 2, 4})}},
      {"Im2col/axis",
       "convolution_param { kernel_size: 2 axis: 2 force_nd_im2col: true }",
       {normal({2, 3, 2, 5})}},
  };
}

const RegisterCases kConvolutionCases(convolution_cases);

}  // namespace
}  // namespace lungo::verify

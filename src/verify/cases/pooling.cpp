#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> pooling_cases() {
  return {
      {"Pooling/max", "pooling_param { kernel_size: 2 stride: 2 }", {separated({2, 3, 5, 6})}},
      {"Pooling/max_overlapping",
       "pooling_param { kernel_size: 3 stride: 2 pad: 1 engine: CAFFE }",
       {separated({2, 16, 6, 5})}},
      {"Pooling/max_height_and_width",
       "pooling_param { kernel_h: 3 kernel_w: 2 stride_h: 1 stride_w: 2 pad_h: 0 pad_w: 1 }",
       {separated({2, 3, 4, 5})}},
      {"Pooling/max_with_gaps",
       "pooling_param { kernel_size: 2 stride: 3 }",
       {separated({1, 5, 7, 8})}},
      {"Pooling/max_and_mask",
       "pooling_param { kernel_size: 3 stride: 2 }",
       {separated({2, 5, 5, 6})},
       2},
      {"Pooling/max_global", "pooling_param { global_pooling: true }", {separated({2, 19, 3, 4})}},
      {"Pooling/max_wide", "pooling_param { kernel_size: 2 }", {separated({1, 521, 2, 3})}},
      {"Pooling/max_floor",
       "pooling_param { kernel_size: 2 stride: 2 round_mode: FLOOR }",
       {separated({2, 3, 5, 7})}},
      {"Pooling/average",
       "pooling_param { pool: AVE kernel_size: 3 stride: 2 }",
       {normal({2, 16, 6, 7})}},
      {"Pooling/average_padded",
       "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
       {normal({2, 5, 6, 7})}},
      {"Pooling/average_drops_a_window",
       "pooling_param { pool: AVE kernel_size: 2 stride: 2 pad: 1 }",
       {normal({2, 3, 3, 5})}},
      {"Pooling/average_small_picture",
       "pooling_param { pool: AVE kernel_size: 3 stride: 2 }",
       {normal({2, 3, 2, 2})}},
      {"Pooling/average_global",
       "pooling_param { pool: AVE global_pooling: true }",
       {normal({2, 521, 2, 3})}},
      // A longer step would change which value is drawn.
      {"Pooling/stochastic",
       "pooling_param { pool: STOCHASTIC kernel_size: 3 stride: 2 }",
       {positive({2, 3, 5, 6})},
       1,
       Phase::kTrain,
       1e-5F},
      {"Pooling/stochastic_test",
       "pooling_param { pool: STOCHASTIC kernel_size: 3 stride: 2 }",
       {positive({2, 3, 5, 6})},
       1,
       Phase::kTest},
      {"Pooling/max_without_ceil_mode",
       "pooling_param { kernel_size: 3 stride: 2 pad: 1 ceil_mode: false }",
       {separated({2, 3, 6, 4})}},

      {"SPP/max", "spp_param { pyramid_height: 3 }", {separated({2, 2, 9, 7})}},
      {"SPP/average",
       "spp_param { pyramid_height: 2 pool: AVE engine: CAFFE }",
       {normal({2, 3, 5, 6})}},
      {"SPP/one_level", "spp_param { pyramid_height: 1 }", {separated({2, 3, 3, 4})}},
      {"SPP/stochastic_test",
       "spp_param { pyramid_height: 2 pool: STOCHASTIC }",
       {positive({2, 3, 4, 5})},
       1,
       Phase::kTest},
  };
}

const RegisterCases kPoolingCases(pooling_cases);

}  // namespace
}  // namespace lungo::verify

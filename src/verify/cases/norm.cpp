#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> norm_cases() {
  return {
      {"BatchNorm/train", "", {normal({3, 5, 3, 3})}},
      {"BatchNorm/options",
       "batch_norm_param { moving_average_fraction: 0.7 eps: 0.1 }",
       {normal({2, 16, 3, 2})}},
      {"BatchNorm/wide", "", {normal({3, 521, 2, 2})}},
      {"BatchNorm/rows", "", {normal({9, 7})}},
      {"BatchNorm/one_axis", "", {normal({11})}},
      {"BatchNorm/five_axes", "", {normal({2, 3, 2, 3, 2})}},
      {"BatchNorm/test", "", {normal({2, 5, 3, 3})}, 1, Phase::kTest},
      {"BatchNorm/frozen",
       "batch_norm_param { use_global_stats: true eps: 0.1 }",
       {normal({2, 16, 1, 3})}},
      {"BatchNorm/batch_in_test",
       "batch_norm_param { use_global_stats: false }",
       {normal({3, 3, 2, 3})},
       1,
       Phase::kTest},

      {"LRN/across", "", {normal({2, 7, 3, 2})}},
      {"LRN/options",
       "lrn_param { local_size: 3 alpha: 2 beta: 0.6 k: 1.5 engine: CAFFE }",
       {normal({2, 16, 2, 2})}},
      {"LRN/beyond_the_channels", "lrn_param { local_size: 9 }", {normal({1, 3, 2, 3})}},
      {"LRN/within",
       "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 alpha: 2 k: 3 }",
       {normal({2, 3, 4, 5})}},

      {"BatchNorm/scale_bias", "batch_norm_param { scale_bias: true }", {normal({3, 5, 3, 3})}},
      {"BatchNorm/scale_filler",
       "batch_norm_param { scale_filler { value: 2 } engine: CUDNN }",
       {normal({2, 5, 3, 3})},
       1,
       Phase::kTest},

      {"BN/pspnet", "bn_param { momentum: 0.8 eps: 0.1 }", {normal({3, 5, 3, 3})}},
      {"BN/pspnet_test", "", {normal({2, 5, 3, 3})}, 1, Phase::kTest},
      {"BN/pspnet_frozen", "bn_param { frozen: true }", {normal({2, 5, 3, 3})}},
      {"BN/segnet",
       "bn_param { scale_filler { value: 1 } }",
       {normal({3, 5, 3, 3})},
       1,
       Phase::kTest},
      {"BN/segnet_inference", "bn_param { bn_mode: INFERENCE }", {normal({2, 5, 3, 3})}},

      {"MVN/planes", "", {normal({2, 3, 4, 5})}},
      {"MVN/samples", "mvn_param { across_channels: true }", {normal({2, 3, 2, 3})}},
      {"MVN/mean_alone", "mvn_param { normalize_variance: false }", {normal({2, 3, 7})}},
      {"MVN/epsilon", "mvn_param { eps: 0.3 }", {normal({2, 3, 2, 3})}},
  };
}

const RegisterCases kNormCases(norm_cases);

}  // namespace
}  // namespace lungo::verify

#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> common_cases() {
  return {
      {"Concat/channels", "", {normal({2, 3, 3, 5}), normal({2, 16, 3, 5}), normal({2, 1, 3, 5})}},
      {"Concat/batch", "concat_param { axis: 0 }", {normal({1, 3, 2, 5}), normal({2, 3, 2, 5})}},
      {"Concat/rows",
       "concat_param { concat_dim: 2 }",
       {normal({2, 3, 1, 5}), normal({2, 3, 4, 5})}},
      {"Concat/columns", "concat_param { axis: -1 }", {normal({2, 3, 4, 2}), normal({2, 3, 4, 5})}},
      {"Concat/three_axes", "", {normal({2, 3, 5}), normal({2, 4, 5})}},
      {"Concat/one_bottom", "", {normal({2, 3, 2, 2})}},

      {"Dropout/half", "", {normal({2, 5, 3, 7})}},
      {"Dropout/ratio", "dropout_param { dropout_ratio: 0.2 }", {normal({3, 33})}},
      {"Dropout/none", "dropout_param { dropout_ratio: 0 }", {normal({2, 3, 2, 2})}},
      {"Dropout/test", "", {normal({2, 5, 3, 7})}, 1, Phase::kTest},

      {"Eltwise/sum", "", {normal({2, 5, 3, 3}), normal({2, 5, 3, 3})}},
      {"Eltwise/coefficients", "eltwise_param { coeff: [0.5, -2, 1] }",
       std::vector(3, normal({2, 16, 1, 3}))},
      {"Eltwise/product", "eltwise_param { operation: PROD }",
       std::vector(3, normal({2, 3, 3, 3}))},
      {"Eltwise/unstable_product", "eltwise_param { operation: PROD stable_prod_grad: false }",
       std::vector(2, positive({3, 7}))},
      {"Eltwise/max", "eltwise_param { operation: MAX }", std::vector(3, separated({2, 5, 3, 3}))},

      {"InnerProduct/rows", "inner_product_param { num_output: 5 }", {normal({3, 7})}},
      {"InnerProduct/pictures", "inner_product_param { num_output: 16 }", {normal({2, 3, 4, 5})}},
      {"InnerProduct/no_bias",
       "inner_product_param { num_output: 1 bias_term: false }",
       {normal({1, 9})}},
      {"InnerProduct/transposed",
       "inner_product_param { num_output: 5 transpose: true }",
       {normal({3, 2, 2, 3})}},
      {"InnerProduct/axis",
       "inner_product_param { num_output: 3 axis: -2 }",
       {normal({2, 3, 4, 5})}},
      {"InnerProduct/first_axis",
       "inner_product_param { num_output: 3 axis: 0 }",
       {normal({2, 7})}},
      {"InnerProduct/wide", "inner_product_param { num_output: 521 }", {normal({3, 5})}},

      {"Scale/channels", "", {normal({2, 5, 3, 3})}},
      {"Scale/bias", "scale_param { bias_term: true }", {normal({2, 16, 3, 2})}},
      {"Scale/bias_alone",
       "param { lr_mult: 0 } scale_param { bias_term: true }",
       {normal({3, 7})}},
      {"Scale/wide", "scale_param { bias_term: true }", {normal({2, 521, 1, 2})}},
      {"Scale/two_axes",
       "scale_param { axis: 0 num_axes: 2 bias_term: true }",
       {normal({2, 3, 4, 5})}},
      {"Scale/trailing_axes", "scale_param { axis: -2 num_axes: -1 }", {normal({2, 3, 4, 5})}},
      {"Scale/scalar", "scale_param { num_axes: 0 bias_term: true }", {normal({2, 3, 2, 2})}},
      {"Scale/bottom", "scale_param { axis: 0 }", {normal({2, 3, 4, 5}), normal({2, 3})}},
      {"Scale/bottom_and_bias",
       "scale_param { bias_term: true }",
       {normal({2, 3, 4, 5}), normal({3, 4})}},
      {"Scale/whole_bottom",
       "scale_param { axis: 0 }",
       {normal({2, 3, 2, 2}), normal({2, 3, 2, 2})}},
      {"Scale/scalar_bottom", "", {normal({2, 3, 2, 2}), normal({})}},

      {"ArgMax/best", "", {normal({5, 7})}},
      {"ArgMax/top_k", "argmax_param { top_k: 3 }", {normal({2, 3, 4, 5})}},
      {"ArgMax/values", "argmax_param { top_k: 4 out_max_val: true }", {normal({3, 4})}},
      {"ArgMax/axis", "argmax_param { axis: 1 top_k: 2 }", {normal({2, 5, 3, 4})}},
      {"ArgMax/axis_values",
       "argmax_param { axis: -2 top_k: 2 out_max_val: true }",
       {normal({2, 5, 3, 4})}},
      {"ArgMax/ties", "argmax_param { top_k: 5 }", {labels({7, 9}, 3)}},

      {"Bias/channels", "bias_param { filler { value: 2 } }", {normal({2, 5, 3, 3})}},
      {"Bias/two_axes", "bias_param { axis: 0 num_axes: 2 }", {normal({2, 3, 4, 5})}},
      {"Bias/trailing_axes", "bias_param { axis: -2 num_axes: -1 }", {normal({2, 3, 4, 5})}},
      {"Bias/scalar", "bias_param { num_axes: 0 }", {normal({2, 3, 2, 2})}},
      {"Bias/bottom", "", {normal({2, 3, 4, 5}), normal({3, 4})}},
      {"Bias/scalar_bottom", "", {normal({2, 3, 2, 2}), normal({})}},

      {"Dropout/unscaled", "dropout_param { scale_train: false }", {normal({2, 5, 3, 7})}},
      {"Dropout/scaled_in_test",
       "dropout_param { dropout_ratio: 0.2 scale_train: false }",
       {normal({3, 7})},
       1,
       Phase::kTest},

      {"Embed/words", "embed_param { input_dim: 5 num_output: 7 }", {labels({4, 3}, 5)}},
      {"Embed/no_bias",
       "embed_param { input_dim: 3 num_output: 521 bias_term: false }",
       {labels({5}, 3)}},
      {"Embed/four_axes", "embed_param { input_dim: 9 num_output: 2 }", {labels({2, 3, 2, 2}, 9)}},

      {"Parameter/matrix", "parameter_param { shape { dim: [3, 7] } }", {}},

      {"Reduction/sum", "", {positive({2, 3, 4, 5})}},
      {"Reduction/mean",
       "reduction_param { operation: MEAN axis: 2 coeff: -2.5 }",
       {normal({2, 3, 4, 5})}},
      {"Reduction/magnitudes",
       "reduction_param { operation: ASUM axis: -1 }",
       {separated({3, 4, 5})}},
      {"Reduction/squares",
       "reduction_param { operation: SUMSQ axis: 1 coeff: 0.3 }",
       {normal({5, 3, 4})}},
      {"Reduction/single_values", "reduction_param { operation: SUMSQ axis: 1 }", {normal({7, 1})}},

      {"Slice/equal", "", {normal({2, 6, 3, 5})}, 3},
      {"Slice/points", "slice_param { slice_point: [1, 17] }", {normal({2, 20, 2, 3})}, 3},
      {"Slice/batch", "slice_param { slice_dim: 0 slice_point: 1 }", {normal({3, 4, 2, 3})}, 2},
      {"Slice/columns", "slice_param { axis: -1 slice_point: 2 }", {normal({2, 3, 4, 5})}, 2},
      {"Slice/one_top", "", {normal({2, 3})}},

      {"Split/three", "", {normal({2, 3, 2, 5})}, 3},
  };
}

const RegisterCases kCommonCases(common_cases);

}  // namespace
}  // namespace lungo::verify

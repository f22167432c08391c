#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> activation_cases() {
  return {
      {"ReLU/plain", "", {separated({2, 3, 5, 7})}},
      {"ReLU/leaky",
       "relu_param { negative_slope: 0.1 engine: CAFFE }",
       {separated({2, 16, 3, 3})}},
      {"ReLU/negative_slope", "relu_param { negative_slope: -0.5 }", {separated({3, 19})}},

      {"Softmax/rows", "", {normal({5, 7})}},
      {"Softmax/pixels", "softmax_param { engine: CAFFE }", {normal({2, 5, 3, 4})}},
      {"Softmax/last_axis", "softmax_param { axis: -1 }", {normal({2, 3, 2, 9})}},
      {"Softmax/first_axis", "softmax_param { axis: 0 }", {normal({4, 3, 2})}},
      {"Softmax/wide", "", {normal({2, 521})}},

      {"AbsVal/plain", "", {separated({2, 3, 3, 5})}},
      {"BNLL/plain", "", {normal({2, 3, 3, 5})}},
      {"Clip/range", "clip_param { min: -1 max: 2.5 }", {separated({2, 3, 3, 5})}},
      {"ELU/plain", "", {separated({2, 3, 3, 5})}},
      {"ELU/alpha", "elu_param { alpha: 0.3 }", {separated({3, 19})}},
      {"Exp/plain", "", {normal({2, 3, 3, 5})}},
      {"Exp/options", "exp_param { base: 2 scale: -0.7 shift: 1.5 }", {normal({3, 19})}},
      {"Log/plain", "", {positive({2, 3, 3, 5})}},
      {"Log/options", "log_param { base: 10 scale: -2 shift: 4.5 }", {positive({3, 19})}},
      {"Mish/plain", "mish_param { engine: CAFFE }", {normal({2, 3, 3, 5})}},
      {"Power/plain", "", {normal({2, 3, 3, 5})}},
      {"Power/line", "power_param { scale: -2 shift: 0.5 }", {normal({3, 19})}},
      {"Power/square", "power_param { power: 2 scale: 0.5 shift: -1 }", {normal({3, 19})}},
      {"Power/cube", "power_param { power: 3 scale: 0.5 }", {normal({3, 19})}},
      {"Power/root", "power_param { power: -0.4 scale: 2 shift: 0.3 }", {positive({2, 3, 2, 2})}},
      {"Power/zeroth", "power_param { power: 0 }", {normal({3, 7})}},
      {"Power/constant", "power_param { power: 1.5 scale: 0 shift: 2 }", {normal({3, 7})}},
      {"ReLU6/plain", "", {separated({2, 5, 3, 5})}},
      {"ReLU6/leaky", "relu6_param { negative_slope: 0.1 }", {separated({10, 15})}},
      {"Sigmoid/plain", "sigmoid_param { engine: CAFFE }", {normal({2, 3, 3, 5})}},
      {"Swish/plain", "", {normal({2, 3, 3, 5})}},
      {"Swish/beta", "swish_param { beta: 1.7 }", {normal({3, 19})}},
      {"TanH/plain", "tanh_param { engine: CAFFE }", {normal({2, 3, 3, 5})}},
      {"Threshold/zero", "", {normal({2, 3, 3, 5})}},
      {"Threshold/one", "threshold_param { threshold: 1 }", {labels({3, 19}, 3)}},

      {"PReLU/channels", "", {separated({2, 5, 3, 3})}},
      {"PReLU/rows", "prelu_param { filler { value: 0.1 } }", {separated({5, 7})}},
      {"PReLU/shared", "prelu_param { channel_shared: true }", {separated({2, 3, 2, 3})}},
  };
}

const RegisterCases kActivationCases(activation_cases);

}  // namespace
}  // namespace lungo::verify

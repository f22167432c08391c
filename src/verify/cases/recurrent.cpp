#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> recurrent_cases() {
  const std::string plain = "recurrent_param { num_output: 5 }";
  const std::string exposed = "recurrent_param { num_output: 5 expose_hidden: true }";
  const Draw sequence = normal({4, 3, 7});
  const Draw starts = markers({4, 3});
  const Draw goes_on = labels({4, 3}, 2, 1);
  const Draw constant = normal({3, 2, 3});
  const Draw state = normal({1, 3, 5});
  return {
      {"LSTM/plain", plain, {sequence, starts}},
      {"LSTM/static", plain, {normal({4, 3, 2, 2}), starts, constant}},
      {"LSTM/exposed", exposed, {sequence, goes_on, state, state}, 3},
      {"LSTM/exposed_static", exposed, {sequence, goes_on, constant, state, state}, 3},

      {"LSTMUnit/plain", "", {normal({1, 5, 3}), normal({1, 5, 12}), labels({1, 5}, 2, 1)}, 2},

      {"RNN/plain", plain, {sequence, starts}},
      {"RNN/static", plain, {normal({4, 3, 2, 2}), starts, constant}},
      {"RNN/exposed", exposed, {sequence, goes_on, state}, 2},
      {"RNN/exposed_static", exposed, {sequence, goes_on, constant, state}, 2},
  };
}

const RegisterCases kRecurrentCases(recurrent_cases);

}  // namespace
}  // namespace lungo::verify

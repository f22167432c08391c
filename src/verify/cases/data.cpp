#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> data_cases() {
  return {
      {"DummyData/zeros", "dummy_data_param { shape { dim: [2, 3] } }", {}, 2},
      {"DummyData/four_fields",
       "dummy_data_param { num: [2, 1] channels: 3 height: [4, 2] width: 5 data_filler { value: 7 "
       "} }",
       {},
       2},
      {"DummyData/random",
       "dummy_data_param { shape { dim: [2, 3, 4, 5] } shape { dim: 7 } data_filler { type: "
       "'gaussian' } data_filler { type: 'uniform' } }",
       {},
       2},
  };
}

const RegisterCases kDataCases(data_cases);

}  // namespace
}  // namespace lungo::verify

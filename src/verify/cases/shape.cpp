#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> shape_cases() {
  return {
      {"BatchReindex/repeats", "", {normal({4, 3, 2, 5}), labels({7}, 4)}},
      {"BatchReindex/values", "", {normal({9}), labels({4}, 9)}},

      {"Crop/corner", "", {normal({2, 3, 5, 6}), normal({1, 2, 3, 4})}},
      {"Crop/offset", "crop_param { offset: 2 }", {normal({2, 3, 5, 6}), normal({2, 3, 3, 2})}},
      {"Crop/offsets",
       "crop_param { axis: 0 offset: [1, 2, 0, 3] }",
       {normal({3, 5, 4, 6}), normal({2, 2, 3, 3})}},
      {"Crop/five_axes",
       "crop_param { axis: -3 offset: [1, 0, 1] }",
       {normal({2, 2, 3, 3, 4}), normal({1, 1, 2, 2, 2})}},

      {"Filter/two_blobs", "", {normal({9, 3, 2, 2}), normal({9}), labels({9, 1, 1, 1}, 3, 0)}, 2},
      {"Filter/all", "", {normal({4, 5}), positive({4})}},

      {"Flatten/samples", "", {normal({2, 3, 4, 5})}},
      {"Flatten/middle", "flatten_param { axis: 1 end_axis: -2 }", {normal({2, 3, 4, 5})}},
      {"Flatten/first", "flatten_param { axis: 0 end_axis: 1 }", {normal({2, 3, 4})}},

      {"Reshape/inferred",
       "reshape_param { shape { dim: [0, -1, 2, 0] } }",
       {normal({2, 3, 4, 5})}},
      {"Reshape/some_axes",
       "reshape_param { shape { dim: [2, -1] } axis: 1 num_axes: 2 }",
       {normal({2, 3, 4, 5})}},
      {"Reshape/new_last_axis", "reshape_param { shape { dim: 1 } axis: -1 }", {normal({2, 3, 4})}},
      {"Reshape/new_first_axis",
       "reshape_param { shape { dim: 1 } num_axes: 0 }",
       {normal({2, 3})}},
      {"Reshape/scalar", "reshape_param { shape {} }", {normal({1, 1})}},

      {"Tile/channels", "tile_param { tiles: 3 }", {normal({2, 3, 2, 5})}},
      {"Tile/batch", "tile_param { tiles: 2 axis: 0 }", {normal({2, 3})}},
      {"Tile/last_axis", "tile_param { tiles: 4 axis: -1 }", {normal({2, 3, 1})}},
  };
}

const RegisterCases kShapeCases(shape_cases);

}  // namespace
}  // namespace lungo::verify

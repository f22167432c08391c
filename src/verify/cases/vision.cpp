#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

std::vector<LayerCase> vision_cases() {
  const Draw image = normal({2, 3, 4, 5});
  return {
      {"Axpy/planes", "", {normal({2, 3, 1, 1}), image, image}},
      {"Axpy/wide", "", {normal({2, 521}), normal({2, 521, 1, 2}), normal({2, 521, 1, 2})}},

      {"Interp/size", "interp_param { height: 9 width: 3 }", {image}},
      {"Interp/zoom", "interp_param { zoom_factor: 3 }", {image}},
      {"Interp/shrink", "interp_param { shrink_factor: 3 }", {normal({2, 3, 8, 7})}},
      {"Interp/cropped",
       "interp_param { shrink_factor: 2 zoom_factor: 3 pad_beg: -1 pad_end: -2 }",
       {normal({1, 3, 8, 9})}},
      {"Interp/from_one_pixel", "interp_param { height: 3 width: 2 }", {normal({2, 5, 1, 1})}},
      {"Interp/to_one_row", "", {image, normal({1, 2, 1, 7})}},

      {"Reorg/plain", "reorg_param { stride: 2 }", {normal({2, 8, 4, 6})}},
      {"Reorg/space_to_depth",
       "reorg_param { stride: 2 space_to_depth: true }",
       {normal({2, 3, 4, 6})}},
      {"Reorg/reverse", "reorg_param { stride: 3 reverse: true }", {normal({2, 18, 2, 1})}},

      {"ShuffleChannel/groups", "shuffle_channel_param { group: 3 }", {normal({2, 12, 2, 3})}},
      {"ShuffleChannel/rows", "shuffle_channel_param { group: 2 }", {normal({3, 10})}},

      {"Upsample/nearest", "upsample_param { scale: 3 }", {image}},
      {"Upsample/height_and_width", "upsample_param { scale_h: 1 scale_w: 2 }", {image}},
      {"Upsample/mask", "", {image, labels(image.shape, 80)}},
      {"Upsample/mask_odd",
       "upsample_param { scale: 2 pad_out_h: true }",
       {image, labels(image.shape, 70)}},
      {"Upsample/mask_size",
       "upsample_param { upsample_h: 5 upsample_w: 6 }",
       {image, labels(image.shape, 30)}},
  };
}

const RegisterCases kVisionCases(vision_cases);

}  // namespace
}  // namespace lungo::verify

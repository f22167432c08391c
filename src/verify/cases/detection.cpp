#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

constexpr Index kPriors = 24;

// Random corners leave some priors empty, which must do no harm. Rows of 0 and 1 are objects of two
// classes in two images, of which one in 16 has a box: the whole image. The background is
// class 2.
const Draw kPriorValues = positive({1, 2, 4 * kPriors});
const Draw kTruths = labels({1, 1, 96, 8}, 2);

LayerCase multibox(const std::string& name, const std::string& options, Index slots = 1,
                   float step = 0.01F) {
  return {"MultiBoxLoss/" + name,
          "multibox_loss_param { num_classes: 3 background_label_id: 2 " + options + " }",
          {normal({2, 4 * kPriors * slots}), normal({2, 3 * kPriors}), kPriorValues, kTruths},
          1,
          Phase::kTrain,
          step};
}

LayerCase refined(LayerCase layer) {
  layer.inputs.push_back(normal({2, 2 * kPriors}));
  layer.inputs.push_back(normal({2, 4 * kPriors}));
  return layer;
}

LayerCase detections(const std::string& name, const std::string& options, Index slots = 1) {
  return {"DetectionOutput/" + name,
          "detection_output_param { num_classes: 3 " + options + " }",
          {normal({2, 4 * kPriors * slots}), separated({2, 3 * kPriors}), kPriorValues}};
}

LayerCase normalize(const std::string& name, const std::string& options, const Shape& shape) {
  return {"Normalize/" + name, "norm_param { " + options + " }", {normal(shape)}};
}

std::vector<LayerCase> detection_cases() {
  const Shape images{2, 3, 4, 5};
  return {
      {"DetectionEvaluate/two_classes",
       "detection_evaluate_param { num_classes: 3 background_label_id: 2 }",
       {labels({1, 1, 200, 7}, 2), kTruths}},

      detections("limited", "code_type: CENTER_SIZE keep_top_k: 9 nms_param { top_k: 12 }"),
      detections("unshared", "share_location: false clip: true confidence_threshold: 0", 3),
      refined(detections("refined", "background_label_id: -1 code_type: CORNER_SIZE")),

      multibox("mined", "code_type: CENTER_SIZE neg_pos_ratio: 1 loc_weight: 2"),
      multibox("hard", "mining_type: HARD_EXAMPLE sample_size: 24 loc_loss_type: L2"),
      // Its sum is large, so a small step would drown in rounding.
      multibox(
          "logistic",
          "conf_loss_type: LOGISTIC neg_pos_ratio: 99 code_type: CORNER_SIZE loc_loss_type: L2", 1,
          0.05F),
      multibox("inside", "bp_inside: true encode_variance_in_target: true neg_pos_ratio: 0"),
      multibox("unshared", "share_location: false mining_type: NONE", 3),
      refined(multibox("refined", "code_type: CENTER_SIZE neg_pos_ratio: 99")),

      normalize("positions", "across_spatial: false channel_shared: false", {2, 6, 3, 4}),
      normalize("positions_shared", "across_spatial: false", {2, 6, 3, 4}),
      normalize("samples", "channel_shared: false", images),
      normalize("vectors", "", {3, 7}),

      {"Permute/channels_last", "permute_param { order: [0, 2, 3, 1] }", {normal(images)}},
      {"Permute/channels_first", "permute_param { order: [0, 3, 1, 2] }", {normal(images)}},
      {"Permute/reversed", "permute_param { order: [3, 2, 1, 0] }", {normal(images)}},
      {"Permute/rows_first", "permute_param { order: 2 }", {normal(images)}},
      {"Permute/batch_second", "permute_param { order: 1 }", {normal(images)}},
      {"Permute/unchanged", "", {normal(images)}},
      {"Permute/matrix", "permute_param { order: 1 }", {normal({3, 5})}},

      {"PriorBox/many",
       "prior_box_param { min_size: [4, 6, 9] max_size: [6, 9, 14] aspect_ratio: [2, 3] }",
       {normal(images), normal({2, 3, 16, 20})}},

      {"SmoothL1Loss/plain", "", {normal({3, 5}), normal({3, 5})}},
      {"SmoothL1Loss/weighted", "", {normal({3, 5}), normal({3, 5}), positive({3, 5})}},
      {"SmoothL1Loss/sigma",
       "smooth_l1_loss_param { sigma: 1.5 }",
       {normal({3, 5}), normal({3, 5}), positive({3, 5}), positive({3, 5})}},
  };
}

const RegisterCases kDetectionCases(detection_cases);

}  // namespace
}  // namespace lungo::verify

#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

// Whole numbers below 4, so each names one of four images, and many boxes are inside out.
const Draw kRois = labels({40, 5}, 4);
const Draw kInput = normal({4, 1, 3, 3});
// One row in 32 is an object of class 1 that fills one of the first two images.
const Draw kRegionTruths = labels({1, 1, 200, 8}, 2);
const Draw kSizes = labels({4, 3}, 9);

LayerCase roi_align(const std::string& name, const std::string& options, int levels = 1) {
  LayerCase layer{"ROIAlign/" + name,
                  "roi_align_param { pooled_h: 2 pooled_w: 3 " + options + " }"};
  for (int level = 0; level < levels; ++level)
    layer.inputs.push_back(normal({4, 3, 6 >> level, 5 >> level}));
  layer.inputs.push_back(kRois);
  return layer;
}

LayerCase with_tops(int tops, LayerCase layer) {
  layer.tops = tops;
  return layer;
}

std::vector<LayerCase> regions_cases() {
  return {
      {"Anchors/two_levels",
       "anchors_param { size: [8, 16] }",
       {normal({2, 3, 4, 5}), normal({2, 3, 2, 3}), normal({2, 3, 16, 20})}},
      with_tops(2, {"AnchorTargets/sampled",
                    "anchor_targets_param { samples: 6 }",
                    {kRois, kRegionTruths, kInput}}),

      {"BoxLoss/shared", "", {normal({2, 24}), labels({2, 6}, 2, -1), normal({2, 6, 4})}},
      {"BoxLoss/by_class",
       "box_loss_param { beta: 1 }",
       {normal({9, 12}), labels({9}, 3, -1), normal({9, 4})}},

      {"MaskTargets/packed",
       "mask_targets_param { size: 3 }",
       {kRois, labels({40}, 3), labels({3, 6, 1}, 1 << 16), kSizes}},
      {"PickClass/fewer_labels", "", {normal({8, 3, 2, 3}), labels({6}, 3, -1)}},

      with_tops(2, {"Proposal/small",
                    "proposal_param { feat_stride: 2 base_size: 2 scale: [1, 2] min_size: 0 }",
                    {separated({4, 12, 2, 3}), normal({4, 24, 2, 3}), kSizes}}),
      {"PSROIPooling/plain",
       "psroi_pooling_param { spatial_scale: 1.5 output_dim: 2 group_size: 2 }",
       {normal({4, 8, 6, 5}), kRois}},
      {"RegionProposals/limited",
       "region_proposals_param { top_k: 2 keep_top_k: 5 }",
       {separated({4, 40}), normal({4, 160}), kRois, kSizes}},

      roi_align("adaptive", "spatial_scale: 2.1"),
      roi_align("aligned", "spatial_scale: 1.3 aligned: true sampling_ratio: 2"),
      roi_align("pyramid", "spatial_scale: 2 canonical_size: 30 pad_rois: true", 2),

      with_tops(3, {"ROIDetections/limited",
                    "roi_detections_param { keep_top_k: 4 }",
                    {kRois, separated({40, 3}), normal({40, 12}), kSizes, kInput}}),
      {"ROIPooling/plain",
       "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 1.7 }",
       {separated({4, 3, 6, 5}), kRois}},
      with_tops(6, {"ROITargets/sampled",
                    "roi_targets_param { num_classes: 2 samples: 8 }",
                    {kRois, kRegionTruths, kInput}}),
  };
}

const RegisterCases kRegionsCases(regions_cases);

}  // namespace
}  // namespace lungo::verify

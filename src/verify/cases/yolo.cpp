#include "verify/layer_case.hpp"

namespace lungo::verify {
namespace {

// Rows of 0 and 1 are objects of two classes in two images, of which one in 16 has a box: the whole
// image. With an `ignore_thresh` of 1, no step of a finite difference changes what is a negative.
LayerCase loss(const std::string& name, const std::string& options,
               const std::string& first_head = "") {
  return {"YoloLoss/" + name,
          "yolo_param { classes: 2 first_label: 0 anchor: [20, 30, 9, 7, 14, 16] ignore_thresh: 1 "
          "head { mask: [0, 2] stride: 8 scale_x_y: 1.1 " +
              first_head + " } head { mask: 1 stride: 4 } " + options + " }",
          {normal({2, 14, 3, 3}), normal({2, 7, 6, 6}), labels({1, 1, 96, 8}, 2)}};
}

std::vector<LayerCase> yolo_cases() {
  const std::vector heads = {separated({2, 14, 2, 3}), separated({2, 14, 4, 6})};
  const std::vector addends = {normal({2, 3, 2, 3}), normal({2, 2, 2, 3}), normal({2, 5, 2, 3})};
  return {
      loss("original", "label_smoothing: 0.1 iou_thresh: 0.05"),
      loss("softmax", "softmax: true label_smoothing: 0.1 box_weight: 2"),
      loss("new_coords", "iou_thresh: 0.05",
           "new_coords: true objectness_weight: 4 class_weight: 0.5 stride_y: 7"),
      loss("focal", "softmax: true", "focal_loss: true objectness_smooth: true"),
      {"DarknetShortcut/other_channels", "", addends},
      {"DarknetShortcut/weighted", "shortcut_param { weights: PER_BOTTOM }", addends},
      {"DarknetShortcut/relu", "shortcut_param { weights: PER_CHANNEL normalization: RELU }",
       addends},
      {"DarknetShortcut/softmax", "shortcut_param { weights: PER_BOTTOM normalization: SOFTMAX }",
       addends},
      {"YoloOutput/gaussian_and_diou",
       "yolo_param { classes: 2 anchor: [30, 20] diou_beta: 0.6 nms_threshold: 0.2 head { mask: 0 "
       "stride: 8 gaussian: true } }",
       {separated({2, 11, 2, 3})}},
      {"YoloOutput/two_heads",
       "yolo_param { classes: 2 anchor: [9, 7, 4, 5, 2, 3] keep_top_k: 12 head { mask: [0, 1] "
       "stride: 8 scale_x_y: 1.1 } head { mask: [1, 2] stride: 4 } }",
       heads},
      {"Yolov3DetectionOutput/two_heads",
       "yolov3_detection_output_param { num_classes: 2 biases: [9, 7, 4, 5, 2, 3] "
       "mask: [0, 1, 1, 2] anchors_scale: [8, 4] }",
       heads},
  };
}

const RegisterCases kYoloCases(yolo_cases);

}  // namespace
}  // namespace lungo::verify

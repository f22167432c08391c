// From YOLO's heads to detections.
#include "export/onnx/boxes.hpp"
#include "export/onnx/translation.hpp"
#include "layers/yolo/decoding.hpp"

namespace lungo::deploy {
namespace {

// Images x slots x 4, from the logits of those slots.
Wire boxes_of(const Wire& logits, const yolo::Predictions& head) {
  std::vector<float> cells;
  std::vector<float> anchors;
  const Index slots = head.grid.pixels() * head.head.anchors;
  for (Index i = 0; i < slots; ++i) {
    const yolo::Slot at = head.slot(i);
    const int anchor = head.head.mask[at.anchor];
    cells.insert(cells.end(), {static_cast<float>(at.column) + head.in_cell(0),
                               static_cast<float>(at.row) + head.in_cell(0)});
    anchors.insert(anchors.end(), {head.anchor_width(anchor), head.anchor_height(anchor)});
  }
  Builder& b = *logits.builder;
  const Wire grid =
      b.floats({static_cast<float>(head.grid.width), static_cast<float>(head.grid.height)});
  const Wire in_cell = op("Sigmoid", {slice(logits, 2, yolo::kX, yolo::kWidth)});
  const Wire growth = clip(slice(logits, 2, yolo::kWidth, yolo::kObjectness),
                           -yolo::Predictions::kMostGrowth, yolo::Predictions::kMostGrowth);
  return boxes_around((in_cell * head.head.scale_x_y + b.floats({slots, 2}, cells)) / grid,
                      op("Exp", {growth}) * b.floats({slots, 2}, anchors));
}

// Images x classes x slots.
Wire yolo_scores(const Wire& logits, const Wire& boxes, const yolo::Heads& heads) {
  const Wire objectness = op("Sigmoid", {slice(logits, 2, yolo::kObjectness, yolo::kFirstClass)});
  const Wire classes = slice(logits, 2, yolo::kFirstClass, yolo::kFirstClass + heads.classes);
  const Wire scores = objectness * op(heads.softmax ? "Softmax" : "Sigmoid", {classes});
  return transpose(where(unsqueeze(above(least_side(boxes), 0), {2}), scores, kDropped), {0, 2, 1});
}

void yolo_output(const Translation& t) {
  const auto [heads, selection] = yolo::decoding_of(*t.layer.node.layer);
  std::vector<Wire> logits;
  std::vector<Wire> head_boxes;
  Index slots = 0;
  for (int i = 0; i < t.bottoms(); ++i) {
    const Index own = t.bottom_size(2, i) * t.bottom_size(3, i) * heads.list[i].anchors;
    logits.push_back(
        reshape(transpose(t.bottom(i), {0, 2, 3, 1}), {0, own, yolo::kFirstClass + heads.classes}));
    head_boxes.push_back(
        boxes_of(logits.back(), heads.of(i, t.bottom_shape(i), Layout::kPlanar, nullptr)));
    slots += own;
  }
  const Wire boxes = concat(head_boxes, 1);
  const Wire scores = yolo_scores(concat(logits, 1), boxes, heads);

  // A box's best class suppresses its others, if classes suppress each other at all.
  const Highest best = highest(scores, 1, 1);
  const bool merged = selection.across_classes;
  const Survivors kept =
      suppress({merged ? best.values : scores, boxes, true, merged ? slots : slots * heads.classes},
               selection.threshold, selection.overlap, selection.most);
  const Wire classes =
      merged ? cast(take(pick(best.places, 1, 0), kept.items), Type::kFloat) : kept.groups;
  t.give(as_detection_blob(
      detections(kept, classes + static_cast<float>(heads.first_label), RowOrder::kByLabel)));
}

const RegisterTranslations kYolo = {{"YoloOutput", yolo_output},
                                    {"Yolov3DetectionOutput", yolo_output}};

}  // namespace
}  // namespace lungo::deploy

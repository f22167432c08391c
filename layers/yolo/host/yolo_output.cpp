// From YOLO's heads to detections.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "boxes/detection_rows.hpp"
#include "device/host_access.hpp"
#include "layer/detection_states.hpp"
#include "layers/detection/onnx_boxes.hpp"
#include "layers/yolo/heads.hpp"

namespace lungo::yolo {
namespace {

// An untrained net passes a million, which would take more memory than its activations.
constexpr Index kMostCandidates = 30'000;

// Each index stays the box's place in the list.
void keep_most_promising(std::vector<ScoredBox>& candidates) {
  if (std::ssize(candidates) <= kMostCandidates) return;
  keep_highest(candidates, kMostCandidates);
  std::ranges::sort(candidates, {}, &ScoredBox::index);
  for (int place = 0; place < kMostCandidates; ++place) candidates[place].index = place;
}

struct Selection {
  float threshold = 0;
  float overlap = 0;
  Index most = 0;
  bool across_classes = false;  // A box then suppresses those of other classes too.
  std::optional<float> diou_beta;
};

Wire probabilities(const Wire& values, const Head& head) {
  return head.new_coords ? values : op("Sigmoid", {values});
}

// Images x slots x 4, from the logits of those slots.
Wire boxes_of(const Wire& logits, const Predictions& head) {
  std::vector<float> cells;
  std::vector<float> anchors;
  const Index slots = head.grid.pixels() * head.head.anchors;
  for (Index i = 0; i < slots; ++i) {
    const Slot at = head.slot(i);
    const int anchor = head.head.mask[at.anchor];
    cells.insert(cells.end(), {static_cast<float>(at.column) + head.in_cell(0),
                               static_cast<float>(at.row) + head.in_cell(0)});
    anchors.insert(anchors.end(), {head.anchor_width(anchor), head.anchor_height(anchor)});
  }
  Builder& b = *logits.builder;
  const Wire grid =
      b.floats({static_cast<float>(head.grid.width), static_cast<float>(head.grid.height)});
  const Wire in_cell = probabilities(slice(logits, 2, kX, kWidth), head.head);
  const Wire sides = clip(slice(logits, 2, kWidth, kObjectness), -Predictions::kMostGrowth,
                          Predictions::kMostGrowth);
  const Wire growth = head.head.new_coords ? sides * sides * 4 : op("Exp", {sides});
  return boxes_around((in_cell * head.head.scale_x_y + b.floats({slots, 2}, cells)) / grid,
                      growth * b.floats({slots, 2}, anchors));
}

// Images x slots x classes.
Wire yolo_scores(const Wire& logits, const Head& head, const Heads& heads) {
  const Index first = head.box_entries();
  Wire objectness = probabilities(slice(logits, 2, first - 1, first), head);
  if (head.gaussian) {
    const Wire uncertainties = op("Sigmoid", {gather(logits, 2, {1, 3, 5, 7})});
    objectness = objectness * (op("ReduceMean", {uncertainties}, {{"axes", Ints{2}}}) * -1 + 1);
  }
  const Wire classes = slice(logits, 2, first, first + heads.classes);
  return objectness * (heads.softmax ? op("Softmax", {classes}) : probabilities(classes, head));
}

class Decoder : public Layer {
 public:
  Decoder(Heads heads, const Selection& selection)
      : heads_(std::move(heads)), selection_(selection) {}

  void declare(Declaration& d) const override {
    heads_.require_fit(d.inputs);
    d.outputs.push_back(
        {{1, 1, d.inputs[0][0] * std::max<Index>(selection_.most, 1), DetectionRow::kValues},
         true});
    d.layouts = Layouts::kAny;
    d.host_values = d.outputs[0].shape.count();
    for (int head = 0; head < std::ssize(d.inputs); ++head) {
      d.host_values += d.inputs[head].count();
      d.inputs_without_gradient.push_back(head);
    }
    d.samples_apart = true;
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    return std::make_unique<DetectorState>();
  }

  void forward(const Context& c) const override {
    std::deque<HostInput> copies;
    std::vector<Predictions> heads;
    for (const Tensor& input : c.inputs) {
      heads.push_back(heads_.of(static_cast<int>(heads.size()), input.shape, c.layout,
                                copies.emplace_back(c.device, input).data()));
    }
    std::vector<std::vector<ScoredBox>> images(c.inputs[0].shape[0]);
    std::vector<float> best_scores(images.size());
    for_each_on_host(c.device, std::ssize(images), [&](Index image) {
      for (const Predictions& head : heads) collect(head, image, images[image], best_scores[image]);
      keep_most_promising(images[image]);
      images[image] = selected(images[image]);
    });
    const std::vector<DetectionRow> rows = detection_rows(images);
    c.shrink_output(0, {1, 1, std::ssize(rows), DetectionRow::kValues});
    write_rows(c.device, rows, c.outputs[0].data);

    std::optional<float>& best = static_cast<DetectorState&>(*c.state).best_score;
    for (const float score : best_scores) best = std::max(best.value_or(0), score);
  }

  void to_onnx(const Translation& t) const {
    std::vector<Wire> head_scores;
    std::vector<Wire> head_boxes;
    Index slots = 0;
    for (int i = 0; i < t.bottoms(); ++i) {
      const Head& head = heads_.list[i];
      const Index own = t.bottom_size(2, i) * t.bottom_size(3, i) * head.anchors;
      const Wire logits = reshape(transpose(t.bottom(i), {0, 2, 3, 1}),
                                  {0, own, head.box_entries() + heads_.classes});
      head_scores.push_back(yolo_scores(logits, head, heads_));
      head_boxes.push_back(boxes_of(head.gaussian ? gather(logits, 2, {0, 2, 4, 6}) : logits,
                                    heads_.of(i, t.bottom_shape(i), Layout::kPlanar, nullptr)));
      slots += own;
    }
    const Wire boxes = concat(head_boxes, 1);
    const Wire has_area = unsqueeze(above(least_side(boxes), 0), {2});
    const Wire scores =
        transpose(where(has_area, concat(head_scores, 1), deploy::kDropped), {0, 2, 1});

    // A box's best class suppresses its others, if classes deploy::suppress each other at all.
    const Highest best = highest(scores, 1, 1);
    const bool merged = selection_.across_classes;
    const deploy::Candidates all{merged ? best.values : scores, boxes, true,
                                 merged ? slots : slots * heads_.classes};
    const deploy::Survivors kept =
        selection_.diou_beta
            ? suppress_by_diou(all, selection_.threshold, selection_.overlap, *selection_.diou_beta,
                               selection_.most)
            : deploy::suppress(all, selection_.threshold, selection_.overlap, selection_.most);
    const Wire classes = merged
                             ? cast(take(pick(best.places, 1, 0), kept.items), deploy::Type::kFloat)
                             : kept.groups;
    t.give(as_detection_blob(detections(kept, classes + static_cast<float>(heads_.first_label),
                                        deploy::RowOrder::kByLabel)));
  }

 private:
  void collect(const Predictions& head, Index image, std::vector<ScoredBox>& found,
               float& best_score) const {
    const Index slots = head.grid.pixels() * head.head.anchors;
    for (Index i = image * slots; i < (image + 1) * slots; ++i) {
      if (std::ssize(found) > 2 * kMostCandidates) keep_most_promising(found);
      const Slot at = head.slot(i);
      const float objectness = head.probability(at, kObjectness) * head.certainty(at);
      if (!(objectness > std::min(selection_.threshold, best_score))) continue;
      const float log_sum = heads_.softmax ? head.log_sum_of_classes(at) : 0;
      const Box box = head.box(at);
      for (int c = 0; c < heads_.classes && !box.empty(); ++c) {
        const Index entry = kFirstClass + c;
        const float score = objectness * (heads_.softmax ? std::exp(head.logit(at, entry) - log_sum)
                                                         : head.probability(at, entry));
        best_score = std::max(best_score, score);
        if (score > selection_.threshold)
          found.push_back({score, heads_.first_label + c, static_cast<int>(found.size()), box});
      }
    }
  }

  std::vector<ScoredBox> selected(const std::vector<ScoredBox>& candidates) const {
    std::vector<ScoredBox> boxes = candidates;
    for (ScoredBox& box : boxes) box.label = selection_.across_classes ? 0 : box.label;
    boxes = suppress(std::move(boxes), {.threshold = selection_.overlap,
                                        .most_kept = selection_.most,
                                        .diou_beta = selection_.diou_beta});
    for (ScoredBox& box : boxes) box.label = candidates[box.index].label;
    keep_highest(boxes, selection_.most);
    sort_by_label(boxes);
    boxes.shrink_to_fit();
    return boxes;
  }

  Heads heads_;
  Selection selection_;
};

std::optional<float> diou_beta_in(const Params& params) {
  if (!params.has("diou_beta")) return std::nullopt;
  const auto beta = params.get<float>("diou_beta");
  if (beta >= 0) return beta;
  throw Error(params.where("diou_beta"), fmt::format("`diou_beta` cannot be {}", beta),
              "give a number of 0 or more, such as 0.6");
}

class YoloOutput : public Decoder {
 public:
  explicit YoloOutput(const LayerSpec& spec)
      : YoloOutput(spec.params.child("yolo_param"), spec.inputs) {}

 private:
  YoloOutput(const Params& params, int bottoms)
      : Decoder(Heads::read(params, bottoms),
                {params.get<float>("confidence_threshold"), params.get<float>("nms_threshold"),
                 params.get<Index>("keep_top_k"), false, diou_beta_in(params)}) {}
};

Heads heads_of_fork(const Params& params, int bottoms) {
  Heads heads{.classes = params.get<Index>("num_classes"),
              .anchors = Heads::read_anchors(params, "biases")};
  const std::vector<int> masks = params.list<int>("mask");
  const std::vector<int> strides = params.list<int>("anchors_scale");
  if (params.get<int>("mask_group_num") != bottoms || std::ssize(strides) < bottoms ||
      masks.size() % bottoms != 0) {
    throw Error(params.where("mask_group_num"),
                fmt::format("its options do not describe {}", counted(bottoms, "bottom")),
                "make `mask_group_num` their number, with an `anchors_scale` and as many `mask`s "
                "for each");
  }
  const Index each = std::ssize(masks) / bottoms;
  for (int head = 0; head < bottoms; ++head) {
    heads.list.push_back(
        heads.make_head({masks.begin() + head * each, masks.begin() + (head + 1) * each},
                        static_cast<float>(strides[head]), params.where("mask")));
  }
  return heads;
}

class ForkOutput : public Decoder {
 public:
  explicit ForkOutput(const LayerSpec& spec)
      : ForkOutput(spec.params.child("yolov3_detection_output_param"), spec.inputs) {}

 private:
  static constexpr Index kMostInImage = 1000;

  ForkOutput(const Params& params, int bottoms)
      : Decoder(heads_of_fork(params, bottoms),
                {params.get<float>("confidence_threshold"), params.get<float>("nms_threshold"),
                 kMostInImage, true}) {}
};

const RegisterLayer<YoloOutput> kYoloOutput(
    {.name = "YoloOutput",
     .summary =
         "YOLO's detections, from each head's predictions: rows of image, class, score and box.",
     .inputs = {1, Arity::kAny},
     .options = {"yolo_param"},
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("gaussian_and_diou",
             "classes: 2 anchor: [30, 20] diou_beta: 0.6 nms_threshold: 0.2 head { mask: 0 stride: "
             "8 gaussian: true }",
             {separated({2, 11, 2, 3})});
       c.add("two_heads",
             "classes: 2 anchor: [9, 7, 4, 5, 2, 3] keep_top_k: 12 head { mask: [0, 1] stride: 8 "
             "scale_x_y: 1.1 } head { mask: [1, 2] stride: 4 }",
             {separated({2, 14, 2, 3}), separated({2, 14, 4, 6})});
     }});

const RegisterLayer<ForkOutput> kForkOutput(
    {.name = "Yolov3DetectionOutput",
     .summary =
         "The MobileNet-YOLO fork's YoloOutput, in which boxes of different classes suppress "
         "each other too. It gives an image's best 1,000.",
     .inputs = {1, Arity::kAny},
     .options = {"yolov3_detection_output_param"},
     .schema = R"(
  optional uint32 num_classes = 1 [default = 20];  // Without a background.
  optional uint32 num_box = 2 [default = 3];  // Ignored: `mask` says how many anchors.
  optional float confidence_threshold = 3 [default = 0.01];  // A score must be above it.
  optional float nms_threshold = 4 [default = 0.45];  // The IoU above which NMS drops a box.
  repeated float biases = 5;  // The width and the height of each anchor in turn, in pixels.
  repeated uint32 anchors_scale = 6;  // Each head's stride.
  optional uint32 mask_group_num = 7 [default = 2];  // How many heads there are.
  repeated uint32 mask = 8;  // The anchors of each head in turn, from 0.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("two_heads",
             "num_classes: 2 biases: [9, 7, 4, 5, 2, 3] mask: [0, 1, 1, 2] anchors_scale: [8, 4]",
             {separated({2, 14, 2, 3}), separated({2, 14, 4, 6})});
     }});

}  // namespace
}  // namespace lungo::yolo

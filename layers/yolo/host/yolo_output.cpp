// From YOLO's heads to detections.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "boxes/detection_rows.hpp"
#include "device/host_access.hpp"
#include "layer/detection_states.hpp"
#include "layers/yolo/decoding.hpp"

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

class Decoder : public Layer {
 public:
  Decoder(Heads heads, const Selection& selection)
      : heads_(std::move(heads)), selection_(selection) {}

  Decoding decoding() const { return {heads_, selection_}; }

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
     .options = {"yolo_param"}});

const RegisterLayer<ForkOutput> kForkOutput(
    {.name = "Yolov3DetectionOutput",
     .summary =
         "The MobileNet-YOLO fork's YoloOutput, in which boxes of different classes suppress "
         "each other too. It gives an image's best 1,000.",
     .inputs = {1, Arity::kAny},
     .options = {"yolov3_detection_output_param"}});

}  // namespace

Decoding decoding_of(const Layer& layer) {
  return dynamic_cast<const Decoder&>(layer).decoding();
}

}  // namespace lungo::yolo

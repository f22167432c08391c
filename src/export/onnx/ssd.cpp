// DetectionOutput, with RefineDet's two further bottoms.
#include "export/onnx/boxes.hpp"
#include "export/onnx/translation.hpp"
#include "layers/detection/heads.hpp"

namespace lungo::deploy {
namespace {

enum Bottom { kOffsets, kScores, kPriors, kObjectness, kRefinements };

// The limit that decode_box has by default.
constexpr float kMostGrowth = 30;

// Images x (priors x slots) x 4.
Wire predicted_boxes(const Translation& t, const Heads& heads, int bottoms) {
  const Wire both = reshape(pick(t.bottom(kPriors), 0, 0), {2, heads.priors, 1, 4});
  const auto scaled = [&](Bottom bottom, Index slots) {
    const Wire offsets = reshape(t.bottom(bottom), {0, heads.priors, slots, 4});
    return heads.variance_in_target ? offsets : offsets * pick(both, 0, 1);
  };
  Wire priors = pick(both, 0, 0);
  if (bottoms > kRefinements)
    priors = decode(heads.code, priors, scaled(kRefinements, 1), kMostGrowth);
  return reshape(decode(heads.code, priors, scaled(kOffsets, heads.slots), kMostGrowth),
                 {0, -1, 4});
}

// Images x labels x priors.
Wire ssd_scores(const Translation& t, const Heads& heads, int bottoms, const Ints& labels) {
  Wire scores = reshape(t.bottom(kScores), {0, heads.priors, heads.classes});
  if (bottoms > kObjectness) {
    const Wire objectness = slice(reshape(t.bottom(kObjectness), {0, heads.priors, 2}), 2, 1, 2);
    scores = where(at_least(objectness, heads.least_objectness), scores, kDropped);
  }
  return gather(transpose(scores, {0, 2, 1}), 1, labels);
}

void detection_output(const Translation& t) {
  const Params options = t.options("detection_output_param");
  const bool shows_images =
      t.bottoms() == kObjectness + 1 && t.bottom_shape(kObjectness).rank() == 4;
  const int bottoms = shows_images ? int{kObjectness} : t.bottoms();
  const Heads heads = HeadOptions(options, "variance_encoded_in_target", kObjectness)
                          .fit(std::span(t.layer.node.declaration.inputs).first(bottoms));
  const Nms rule = nms_in(options.child("nms_param"));
  if (rule.eta < 1 && rule.threshold > 0.5F) refuse("ONNX's NMS has no `eta`");

  Ints labels;
  Ints slots;
  for (Index label = 0; label < heads.classes; ++label) {
    if (label == options.get<int>("background_label_id")) continue;
    labels.push_back(label);
    slots.push_back(heads.slot_of(label));
  }
  const Index classes = std::ssize(labels);
  const Index each = rule.top_k < 0 ? heads.priors : std::min(rule.top_k, heads.priors);
  if (classes * each == 0) refuse("it can find nothing");

  Builder& b = t.builder();
  Wire boxes = predicted_boxes(t, heads, bottoms);
  if (options.get<bool>("clip")) boxes = clip(boxes, 0, 1);
  const Highest best = highest(ssd_scores(t, heads, bottoms, labels), each);
  const Wire places = best.places * b.index(heads.slots) + b.ints({classes, 1}, slots);
  boxes = reshape(take(boxes, reshape(places, {0, -1})), {0, classes, each, 4});

  const float threshold =
      options.has("confidence_threshold") ? options.get<float>("confidence_threshold") : kDropped;
  const Survivors kept = suppress({best.values, boxes, false, classes * each}, threshold,
                                  rule.threshold, options.get<Index>("keep_top_k"));
  const Wire kept_labels = op("Gather", {b.ints(labels), cast(kept.groups, Type::kInt64)});
  t.give(as_detection_blob(detections(kept, cast(kept_labels, Type::kFloat), RowOrder::kByLabel)));
}

const RegisterTranslations kSsd = {{"DetectionOutput", detection_output}};

}  // namespace
}  // namespace lungo::deploy

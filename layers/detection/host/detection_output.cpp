#include "base/log.hpp"
#include "boxes/detection_rows.hpp"
#include "layer/detection_states.hpp"
#include "layers/detection/heads.hpp"
#include "layers/detection/onnx_boxes.hpp"
#include "layers/detection/result_files.hpp"

namespace lungo {
namespace {

enum Bottom { kOffsets, kScores, kPriors, kObjectness, kRefinements };
constexpr int kFirstExtra = kObjectness;

struct Results : DetectorState {
  std::optional<ResultFiles> files;
};

// Of one class in one image.
struct Findings {
  std::vector<ScoredBox> boxes;
  float best_score = -INFINITY;
};

// The fork takes the images as a fourth bottom, to show them.
std::size_t heads_among(std::size_t inputs, const Shape& last) {
  return inputs == kFirstExtra + 1 && last.rank() == 4 ? kFirstExtra : inputs;
}

// Images x (priors x slots) x 4.
Wire predicted_boxes(const Translation& t, const Heads& heads, int bottoms) {
  constexpr float kMostGrowth = 30;  // As decode_box has it by default.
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
    scores = where(at_least(objectness, heads.least_objectness), scores, deploy::kDropped);
  }
  return gather(transpose(scores, {0, 2, 1}), 1, labels);
}

class DetectionOutput : public Layer {
 public:
  explicit DetectionOutput(const LayerSpec& spec)
      : params_(spec.params.child("detection_output_param")),
        options_(params_, "variance_encoded_in_target", kFirstExtra),
        nms_(nms_in(params_.child("nms_param"))),
        background_(params_.get<int>("background_label_id")),
        threshold_(params_.has("confidence_threshold") ? params_.get<float>("confidence_threshold")
                                                       : -INFINITY),
        clips_(params_.get<bool>("clip")) {
    nms_.most_kept = params_.get<Index>("keep_top_k");
    ResultFiles::check(params_.child("save_output_param"));
    if (params_.get<bool>("visualize")) {
      log_warning_once({"DetectionOutput opens no window, so `visualize` does nothing",
                        params_.where("visualize"),
                        {},
                        "`lungo predict --out=DIR` draws the detections"});
    }
  }

  void declare(Declaration& d) const override {
    const auto inputs = std::span(d.inputs).first(heads_among(d.inputs.size(), d.inputs.back()));
    const Heads heads = options_.fit(inputs);
    const auto limited = [](Index count, Index most) {
      return most < 0 ? count : std::min(count, most);
    };
    const Index classes = heads.classes - (background_ >= 0 && background_ < heads.classes ? 1 : 0);
    const Index each = limited(classes * limited(heads.priors, nms_.top_k), nms_.most_kept);
    d.outputs.push_back(
        {{1, 1, heads.images * std::max<Index>(each, 1), DetectionRow::kValues}, true});
    d.host_values = d.outputs[0].shape.count();
    for (const Shape& input : inputs) d.host_values += input.count();
    d.inputs_without_gradient = {0, 1, 2, 3, 4};
    d.samples_apart = !writes_files();
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    auto state = std::make_unique<Results>();
    state->files =
        ResultFiles::open(params_.child("save_output_param"), options_.classes(), background_);
    return state;
  }

  void forward(const Context& c) const override {
    auto& state = static_cast<Results&>(*c.state);
    const HostHeads host(c.device, options_,
                         c.inputs.first(heads_among(c.inputs.size(), c.inputs.back().shape)));
    const Heads& heads = host.heads();
    std::vector<Findings> findings(heads.images * heads.classes);
    for_each_on_host(c.device, std::ssize(findings), [&](Index task) {
      const auto label = static_cast<int>(task % heads.classes);
      if (label != background_) findings[task] = find(heads, task / heads.classes, label);
    });

    std::vector<std::vector<ScoredBox>> images(heads.images);
    for_each_on_host(c.device, heads.images, [&](Index image) {
      for (const Findings& some :
           std::span(findings).subspan(image * heads.classes, heads.classes)) {
        images[image].insert(images[image].end(), some.boxes.begin(), some.boxes.end());
      }
      keep_highest(images[image], nms_.most_kept);
      sort_by_label(images[image]);
    });
    const std::vector<DetectionRow> rows = detection_rows(images);
    c.shrink_output(0, {1, 1, std::ssize(rows), DetectionRow::kValues});
    write_rows(c.device, rows, c.outputs[0].data);

    for (const Findings& some : findings) {
      if (some.best_score > state.best_score.value_or(-INFINITY))
        state.best_score = some.best_score;
    }
    for (Index image = 0; state.files && image < std::min(heads.images, state.fresh); ++image) {
      state.files->add(state.first + image, images[image]);
    }
    state.first += heads.images;
  }

  void to_onnx(const Translation& t) const {
    const std::vector<Shape>& inputs = t.declared().inputs;
    const auto bottoms = static_cast<int>(heads_among(inputs.size(), inputs.back()));
    const Heads heads = options_.fit(std::span(inputs).first(bottoms));
    if (nms_.eta < 1 && nms_.threshold > 0.5F) t.refuse("ONNX's NMS has no `eta`");

    Ints labels;
    Ints slots;
    for (Index label = 0; label < heads.classes; ++label) {
      if (label == background_) continue;
      labels.push_back(label);
      slots.push_back(heads.slot_of(label));
    }
    const Index classes = std::ssize(labels);
    const Index each = nms_.top_k < 0 ? heads.priors : std::min(nms_.top_k, heads.priors);
    if (classes * each == 0) t.refuse("it can find nothing");

    Builder& b = t.builder();
    Wire boxes = predicted_boxes(t, heads, bottoms);
    if (clips_) boxes = clip(boxes, 0, 1);
    const Highest best = highest(ssd_scores(t, heads, bottoms, labels), each);
    const Wire places = best.places * b.index(heads.slots) + b.ints({classes, 1}, slots);
    boxes = reshape(take(boxes, reshape(places, {0, -1})), {0, classes, each, 4});

    const float threshold = std::max(threshold_, deploy::kDropped);
    const deploy::Survivors kept = deploy::suppress({best.values, boxes, false, classes * each},
                                                    threshold, nms_.threshold, nms_.most_kept);
    const Wire kept_labels =
        op("Gather", {b.ints(labels), cast(kept.groups, deploy::Type::kInt64)});
    t.give(as_detection_blob(
        detections(kept, cast(kept_labels, deploy::Type::kFloat), deploy::RowOrder::kByLabel)));
  }

 private:
  bool writes_files() const {
    return !params_.child("save_output_param").get<std::string>("output_directory").empty();
  }

  Findings find(const Heads& heads, Index image, int label) const {
    Findings found;
    const float* scores = heads.scores + image * heads.priors * heads.classes + label;
    for (int prior = 0; prior < heads.priors; ++prior) {
      if (!heads.may_hold_object(image, prior)) continue;
      const float score = scores[prior * heads.classes];
      found.best_score = std::max(found.best_score, score);
      if (score > threshold_) found.boxes.push_back({score, label, prior});
    }
    keep_highest(found.boxes, nms_.top_k);
    for (ScoredBox& one : found.boxes) {
      one.box = heads.predicted_box(image, one.index, heads.slot_of(label));
      if (clips_) one.box = one.box.clipped();
    }
    found.boxes = suppress(std::move(found.boxes), nms_);
    return found;
  }

  Params params_;
  HeadOptions options_;
  Nms nms_;
  int background_;
  float threshold_;
  bool clips_;
};

const RegisterLayer<DetectionOutput> kDetectionOutput(
    {.name = "DetectionOutput",
     .summary = "SSD's detections, from offsets, probabilities and priors: rows of image, class, "
                "score and box. RefineDet adds objectness and refining offsets.",
     .inputs = {3, 5},
     .options = {"detection_output_param", "transform_param"},
     .schema = R"(
  optional uint32 num_classes = 1;  // With the background.
  optional bool share_location = 2 [default = true];  // One box serves all classes.
  optional int32 background_label_id = 3 [default = 0];  // The class not to detect, or -1.
  optional NonMaximumSuppressionParameter nms_param = 4;  // NMS within each class.
  optional SaveOutputParameter save_output_param = 5;  // Writes the detections to files.
  // How offsets move a prior.
  optional PriorBoxParameter.CodeType code_type = 6 [default = CORNER];
  optional int32 keep_top_k = 7 [default = -1];  // The most for each image, or -1 for all.
  // The variances do not scale offsets.
  optional bool variance_encoded_in_target = 8 [default = false];
  optional float confidence_threshold = 9;  // A score must be above it. By default, any will do.
  optional bool visualize = 10 [default = false];  // Ignored, with a warning.
  optional float visualize_threshold = 11;  // Ignored.
  optional string save_file = 12;  // Ignored.
  // RefineDet's: a prior of lower objectness detects nothing.
  optional float objectness_score = 24 [default = 0.01];
  optional bool clip = 1000 [default = false];  // OpenCV's: clips boxes before NMS.
  // Priors are shares of the image, as OpenCV's nets say. Only true is supported.
  optional bool normalized_bbox = 7001 [default = true];)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       const Draw offsets = normal({2, 96});
       const Draw scores = separated({2, 72});
       const Draw priors = positive({1, 2, 96});
       c.add("limited",
             "num_classes: 3 code_type: CENTER_SIZE keep_top_k: 9 nms_param { top_k: 12 }",
             {offsets, scores, priors});
       c.add("unshared", "num_classes: 3 share_location: false clip: true confidence_threshold: 0",
             {normal({2, 288}), scores, priors});
       c.add("refined", "num_classes: 3 background_label_id: -1 code_type: CORNER_SIZE",
             {offsets, scores, priors, normal({2, 48}), offsets});
     }});

}  // namespace
}  // namespace lungo

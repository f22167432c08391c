// YOLOv3's loss, as a sum over all cells and anchors and a mean over the batch. With the original
// box loss, its gradient is Darknet's delta, negated and divided by the batch size.
#include <fmt/core.h>

#include <limits>

#include "layers/detection/ground_truth_rows.hpp"
#include "layers/yolo/heads.hpp"
#include "layers/yolo/overlap_loss.hpp"

namespace lungo::yolo {
namespace {

// Of one head.
struct Rules {
  float ignore_thresh;
  float iou_thresh;
  BoxLoss box_loss;
  float box_weight;
  float smoothing;
  float objectness_weight;
  float class_weight;
  bool focal;
  bool smooth_objectness;
  float most_box_gradient;
  bool softmax;
  int first_label;
};

struct Problem {
  Predictions predictions;
  Rules rules;
  const GroundTruthRow* ground_truths;
  Index truth_count;
};

// What the focal loss (Lin et al., 2017) multiplies the cross-entropy of an object's class by, and
// its gradient. As in Darknet, the second is also a constant weight of the other classes.
struct Focus {
  float of_loss = 1;
  float of_gradient = 1;
};

LUNGO_KERNEL Focus focus_at(float probability) {
  constexpr float kAlpha = 0.5F;
  const float p = std::min(std::max(probability, 1e-15F), 1.F);
  return {kAlpha * (1 - p) * (1 - p), kAlpha * (1 - p) * (1 - p - 2 * p * std::log(p))};
}

// The loss of one slot, and its gradient if `gradients` is not null.
class SlotLoss {
 public:
  LUNGO_KERNEL SlotLoss(const Problem& problem, Index slot, float* gradients, float factor)
      : problem_(problem),
        head_(problem.predictions),
        at_(head_.slot(slot)),
        gradients_(gradients),
        factor_(factor) {}

  // If several objects fall to one slot, it learns the last one's box and all of their classes.
  LUNGO_KERNEL float compute() const {
    const Box predicted = head_.box(at_);
    const GroundTruthRow* own = nullptr;
    float best_overlap = 0;
    bool in_crowd = false;
    for (Index i = 0; i < problem_.truth_count; ++i) {
      const GroundTruthRow& ground_truth = problem_.ground_truths[i];
      if (ground_truth.image != static_cast<float>(at_.image)) continue;
      if (ground_truth.difficult == GroundTruthRow::kCrowd) {
        in_crowd |= coverage(predicted, ground_truth.box) > 0.5F;
      } else {
        best_overlap = std::max(best_overlap, iou(predicted, ground_truth.box));
      }
      if (answers_for(ground_truth)) own = &ground_truth;
    }
    if (own == nullptr) return in_crowd ? 0 : objectness_loss(false, best_overlap);
    return objectness_loss(true, best_overlap) + class_loss(*own) +
           (problem_.rules.box_loss == BoxLoss::kOriginal ? original_box_loss(own->box)
                                                          : overlap_box_loss(own->box));
  }

 private:
  static constexpr Index cell_of(float centre, Index cells) {
    const float cell = std::min(std::max(centre, 0.F), 1.F) * static_cast<float>(cells);
    return std::min(static_cast<Index>(cell), cells - 1);
  }

  constexpr float shape_overlap(const Box& box, int anchor) const {
    return iou({0, 0, box.width(), box.height()},
               {0, 0, head_.anchor_width(anchor), head_.anchor_height(anchor)});
  }

  constexpr bool answers_for(const GroundTruthRow& ground_truth) const {
    const Box& box = ground_truth.box;
    const float index = ground_truth.label - static_cast<float>(problem_.rules.first_label);
    if (ground_truth.image != static_cast<float>(at_.image) ||
        !(index >= 0 && index < static_cast<float>(head_.classes)) ||
        ground_truth.difficult == GroundTruthRow::kCrowd || box.empty() ||
        cell_of(box.centre_x(), head_.grid.width) != at_.column ||
        cell_of(box.centre_y(), head_.grid.height) != at_.row) {
      return false;
    }
    int best = 0;
    for (int anchor = 1; anchor < head_.anchors.count; ++anchor) {
      if (shape_overlap(box, anchor) > shape_overlap(box, best)) best = anchor;
    }
    const int own = head_.head.mask[at_.anchor];
    return own == best || shape_overlap(box, own) > problem_.rules.iou_thresh;
  }

  constexpr void set_gradient(Index entry, float gradient) const {
    if (gradients_ == nullptr) return;
    const float most = problem_.rules.most_box_gradient;
    if (entry <= kHeight) gradient = std::min(std::max(gradient, -most), most);
    gradients_[head_.index(at_, entry)] = factor_ * gradient;
  }

  LUNGO_KERNEL float cross_entropy(Index entry, float target, float weight) const {
    const float logit = head_.logit(at_, entry);
    set_gradient(entry, weight * (sigmoid(logit) - target));
    return weight * (softplus(logit) - target * logit);
  }

  LUNGO_KERNEL float squared_error(Index entry, float target, float weight) const {
    const float difference = head_.logit(at_, entry) - target;
    set_gradient(entry, weight * difference);
    return weight * difference * difference / 2;
  }

  // Either way its gradient is the probability minus the target.
  LUNGO_KERNEL float probability_loss(Index entry, float target, float weight) const {
    return head_.head.new_coords ? squared_error(entry, target, weight)
                                 : cross_entropy(entry, target, weight);
  }

  LUNGO_KERNEL float class_probability(Index index, float log_sum) const {
    const Index entry = kFirstClass + index;
    return problem_.rules.softmax ? std::exp(head_.logit(at_, entry) - log_sum)
                                  : head_.probability(at_, entry);
  }

  LUNGO_KERNEL float log_sum_of_classes() const {
    return problem_.rules.softmax ? head_.log_sum_of_classes(at_) : 0;
  }

  LUNGO_KERNEL bool sees_a_class() const {
    const float log_sum = log_sum_of_classes();
    for (Index c = 0; c < head_.classes; ++c) {
      if (class_probability(c, log_sum) > 0.25F) return true;
    }
    return false;
  }

  // As in Darknet, the smooth target is a constant, and holds for an object's own slot too.
  LUNGO_KERNEL float objectness_loss(bool has_object, float overlap) const {
    const Rules& rules = problem_.rules;
    const bool is_close = overlap > rules.ignore_thresh;
    if (rules.smooth_objectness) {
      return probability_loss(kObjectness, is_close && sees_a_class() ? overlap : 0,
                              rules.objectness_weight);
    }
    if (is_close && !has_object) return 0;
    return probability_loss(kObjectness, has_object ? 1 : 0, rules.objectness_weight);
  }

  constexpr bool has_class(Index index) const {
    const auto label = static_cast<float>(index + problem_.rules.first_label);
    for (Index i = 0; i < problem_.truth_count; ++i) {
      if (problem_.ground_truths[i].label == label && answers_for(problem_.ground_truths[i]))
        return true;
    }
    return false;
  }

  LUNGO_KERNEL float class_loss(const GroundTruthRow& own) const {
    const Rules& rules = problem_.rules;
    const float log_sum = log_sum_of_classes();
    const auto own_class = static_cast<Index>(own.label) - rules.first_label;
    const Focus focus = rules.focal ? focus_at(class_probability(own_class, log_sum)) : Focus{};
    const float floor = rules.smoothing / (rules.softmax ? static_cast<float>(head_.classes) : 2);
    const float weight = rules.class_weight * focus.of_gradient;
    float loss = 0;
    for (Index c = 0; c < head_.classes; ++c) {
      const bool present = rules.softmax ? c == own_class : has_class(c);
      const float target = floor + (present ? 1 - rules.smoothing : 0);
      if (rules.softmax) {
        const float log_probability = head_.logit(at_, kFirstClass + c) - log_sum;
        set_gradient(kFirstClass + c, weight * (std::exp(log_probability) - target));
        loss -= focus.of_loss * rules.class_weight * target * log_probability;
      } else {
        const float term = probability_loss(kFirstClass + c, target, weight);
        loss += c == own_class && focus.of_gradient > 0 ? term * (focus.of_loss / focus.of_gradient)
                                                        : term;
      }
    }
    return loss;
  }

  // Small boxes count for up to twice as much as large ones.
  LUNGO_KERNEL float original_box_loss(const Box& box) const {
    const float weight = problem_.rules.box_weight * (2 - std::min(box.area(), 1.F));
    const int anchor = head_.head.mask[at_.anchor];
    const float of_centre = weight * (head_.head.new_coords ? head_.head.scale_x_y : 1);
    return probability_loss(kX, unit_for(box.centre_x(), head_.grid.width, at_.column), of_centre) +
           probability_loss(kY, unit_for(box.centre_y(), head_.grid.height, at_.row), of_centre) +
           squared_error(kWidth, value_for(box.width() / head_.anchor_width(anchor)), weight) +
           squared_error(kHeight, value_for(box.height() / head_.anchor_height(anchor)), weight);
  }

  // What the head must give, for a side to be this many times the anchor's.
  LUNGO_KERNEL float value_for(float growth) const {
    return head_.head.new_coords ? std::sqrt(growth) / 2 : std::log(growth);
  }

  // What the logistic must give, for a box's centre to be here.
  constexpr float unit_for(float centre, Index cells, Index cell) const {
    const float place = centre * static_cast<float>(cells) - static_cast<float>(cell);
    return (std::min(std::max(place, 0.F), 1.F) - 0.5F) / head_.head.scale_x_y + 0.5F;
  }

  LUNGO_KERNEL float overlap_box_loss(const Box& box) const {
    const float weight = problem_.rules.box_weight;
    const std::array<float, 4> shape = head_.shape(at_);
    const Sloped loss = overlap_loss(problem_.rules.box_loss, shape, box);
    for (int entry = kX; entry <= kY; ++entry) {
      const float unit = head_.probability(at_, entry);
      const float slope = head_.head.new_coords ? 1 : unit * (1 - unit);
      const auto cells = static_cast<float>(entry == kX ? head_.grid.width : head_.grid.height);
      set_gradient(entry, weight * loss.slopes[entry] * slope * head_.head.scale_x_y / cells);
    }
    const int anchor = head_.head.mask[at_.anchor];
    for (int entry = kWidth; entry <= kHeight; ++entry) {
      const float side = entry == kWidth ? head_.anchor_width(anchor) : head_.anchor_height(anchor);
      const float slope = head_.head.new_coords
                              ? 8 * head_.logit(at_, entry, Predictions::kMostGrowth) * side
                              : shape[entry];
      set_gradient(entry, weight * loss.slopes[entry] * slope);
    }
    return weight * loss.value;
  }

  const Problem& problem_;
  const Predictions& head_;
  Slot at_;
  float* gradients_;
  float factor_;
};

// Each image is counted once, by the first head.
LUNGO_KERNEL void slot_term(Index i, const Problem& problem, bool counts, Terms terms) {
  const Predictions& head = problem.predictions;
  terms.values[i] = SlotLoss(problem, i, nullptr, 0).compute();
  terms.counts[i] = counts && i % (head.grid.pixels() * head.head.anchors) == 0 ? 1 : 0;
}

LUNGO_KERNEL void slot_gradient(Index i, const Problem& problem, const float* term_gradient,
                                float* gradients) {
  SlotLoss(problem, i, gradients, *term_gradient).compute();
}

float amount_in(const Params& params, const char* field, float most) {
  const auto value = params.get<float>(field);
  if (value >= 0 && value <= most) return value;
  throw Error(params.where(field), fmt::format("`{}` cannot be {}", field, value),
              fmt::format("give a number from 0 to {}", most));
}

Rules rules_of(const Params& layer, const Params& head, const Heads& heads) {
  constexpr float kMostWeight = 1e6F;
  constexpr float kUnlimited = std::numeric_limits<float>::infinity();
  const auto owner = [&](const char* field) -> const Params& {
    return head.has(field) ? head : layer;
  };
  const auto amount = [&](const char* field, float most) {
    return amount_in(owner(field), field, most);
  };
  if (head.get<bool>("gaussian")) {
    throw Error(
        head.where("gaussian"), "Lungo has no loss for a `gaussian` head",
        "use this net to predict, test or export; to train, import its cfg with `[yolo]` heads");
  }
  const Rules rules{.ignore_thresh = amount("ignore_thresh", 1),
                    .iou_thresh = amount("iou_thresh", 1),
                    .box_loss = box_loss_named(owner("box_loss").get<std::string>("box_loss")),
                    .box_weight = amount("box_weight", kMostWeight),
                    .smoothing = amount("label_smoothing", 1),
                    .objectness_weight = amount_in(head, "objectness_weight", kMostWeight),
                    .class_weight = amount_in(head, "class_weight", kMostWeight),
                    .focal = head.get<bool>("focal_loss"),
                    .smooth_objectness = head.get<bool>("objectness_smooth"),
                    .most_box_gradient = head.has("max_delta")
                                             ? amount_in(head, "max_delta", kUnlimited)
                                             : kUnlimited,
                    .softmax = heads.softmax,
                    .first_label = heads.first_label};
  if (rules.focal && rules.smoothing > 0) {
    throw Error(head.where("focal_loss"), "`focal_loss` takes no `label_smoothing`",
                "remove one of them");
  }
  return rules;
}

class YoloLoss : public Layer {
 public:
  explicit YoloLoss(const LayerSpec& spec)
      : labels_(spec.inputs - 1), heads_(Heads::read(spec.params.child("yolo_param"), labels_)) {
    const Params params = spec.params.child("yolo_param");
    for (const Params& head : params.children("head"))
      rules_.push_back(rules_of(params, head, heads_));
  }

  void declare(Declaration& d) const override {
    require_rows(d.inputs[labels_], labels_, GroundTruthRow::kValues, "labelled boxes");
    heads_.require_fit(d.inputs);
    Index slots = 0;
    for (int head = 0; head < labels_; ++head)
      slots += heads_.of(head, d.inputs[head], Layout::kPlanar, nullptr).slots();
    d.loss_output(slots);
    d.layouts = Layouts::kAny;
    d.inputs_without_gradient = {labels_};
    d.labels = {.input = labels_,
                .classes = heads_.classes,
                .of_objects = true,
                .first = heads_.first_label,
                .passes_over_zero = false};
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    Terms terms = c.terms;
    for (int head = 0; head < labels_; ++head) {
      const Problem problem = problem_of(c, head);
      const Index slots = problem.predictions.slots();
      parallel_for<slot_term>(c.device, Tasks{slots}, problem, head == 0, terms);
      terms = {terms.values + slots, terms.counts + slots};
    }
  }

  void backward(const Context& c) const override {
    for (int head = 0; head < labels_; ++head) {
      const Tensor& gradient = c.input_gradients[head];
      if (!gradient) continue;
      const Problem problem = problem_of(c, head);
      c.device.zero(gradient.data, gradient.count());
      parallel_for<slot_gradient>(c.device, Tasks{problem.predictions.slots()}, problem,
                                  c.term_gradient, gradient.data);
    }
  }

 private:
  Problem problem_of(const Context& c, int head) const {
    const Tensor& labels = c.inputs[labels_];
    return {heads_.of(head, c.inputs[head].shape, c.layout, c.inputs[head].data), rules_[head],
            reinterpret_cast<const GroundTruthRow*>(labels.data),
            labels.count() / GroundTruthRow::kValues};
  }

  int labels_;
  Heads heads_;
  std::vector<Rules> rules_;
};

// Rows of 0 and 1 are objects of two classes in two images, of which one in 16 has a box: the whole
// image. With an `ignore_thresh` of 1, no step of a finite difference changes what is a negative.
void yolo_loss_cases(Cases& c) {
  const auto add = [&](const char* name, const std::string& options, const std::string& head = "") {
    c.add(name,
          "classes: 2 first_label: 0 anchor: [20, 30, 9, 7, 14, 16] ignore_thresh: 1 "
          "head { mask: [0, 2] stride: 8 scale_x_y: 1.1 " +
              head + " } head { mask: 1 stride: 4 } " + options,
          {normal({2, 14, 3, 3}), normal({2, 7, 6, 6}), labels({1, 1, 96, 8}, 2)});
  };
  add("original", "label_smoothing: 0.1 iou_thresh: 0.05");
  add("softmax", "softmax: true label_smoothing: 0.1 box_weight: 2");
  add("new_coords", "iou_thresh: 0.05",
      "new_coords: true objectness_weight: 4 class_weight: 0.5 stride_y: 7");
  add("focal", "softmax: true", "focal_loss: true objectness_smooth: true");
}

const RegisterLayer<YoloLoss> kYoloLoss(
    {.name = "YoloLoss",
     .summary = "YOLO's loss, from each head's predictions and then the labelled boxes.",
     .inputs = {2, Arity::kAny},
     .outputs = {0, 1},
     .options = {"yolo_param"},
     .schema = R"(
  message Head {
    repeated uint32 mask = 1;  // Which of the anchors it has, from 0.
    optional float stride = 2;  // Pixels of the input to a cell.
    // Above 1, it lets a box's centre reach the edges of its cell.
    optional float scale_x_y = 3 [default = 1];
    optional float stride_y = 4;  // Down the input, if that differs from `stride`.
    // Scaled-YOLOv4's: the bottom has been through a logistic already, a side is (2 v)^2 times the
    // anchor's, and squared errors take the place of cross-entropies.
    optional bool new_coords = 5 [default = false];
    // Gaussian YOLOv3's: an uncertainty follows each of a box's values, and lowers its score. Only
    // YoloOutput takes it.
    optional bool gaussian = 6 [default = false];
    optional float ignore_thresh = 7;  // Replaces the layer's, for this head.
    optional float iou_thresh = 8;  // Replaces the layer's, for this head.
    optional BoxLoss box_loss = 9;  // Replaces the layer's, for this head.
    optional float box_weight = 10;  // Replaces the layer's, for this head.
    optional float label_smoothing = 11;  // Replaces the layer's, for this head.
    optional float objectness_weight = 12 [default = 1];  // Multiplies objectness's loss.
    optional float class_weight = 13 [default = 1];  // Multiplies the classes' loss.
    // For the classes, with an alpha of 0.5 and a gamma of 2. It takes no label smoothing.
    optional bool focal_loss = 14 [default = false];
    // Every objectness learns its box's best IoU if that is above `ignore_thresh` and some class is
    // above 0.25, and otherwise 0.
    optional bool objectness_smooth = 15 [default = false];
    // Limits the gradient of each of a box's four values, before the mean over the batch.
    optional float max_delta = 16;
  }
  enum BoxLoss { ORIGINAL = 0; IOU = 1; GIOU = 2; DIOU = 3; CIOU = 4; }
  optional uint32 classes = 1;  // How many, without a background.
  repeated float anchor = 2;  // The width and the height of each in turn, in pixels of the input.
  repeated Head head = 3;  // One for each bottom that holds predictions, in their order.
  optional bool softmax = 4 [default = false];  // The classes exclude each other.
  // The label of the first class, in the data and in the detections.
  optional uint32 first_label = 5 [default = 1];
  // For YoloLoss: a box that overlaps an object by a higher IoU is no negative.
  optional float ignore_thresh = 6 [default = 0.7];
  // An object is learnt by its best anchor, and by any whose shape has a higher IoU than this.
  optional float iou_thresh = 7 [default = 1];
  optional BoxLoss box_loss = 8 [default = ORIGINAL];  // YOLOv3's loss of a box, or an IoU's.
  optional float box_weight = 9 [default = 1];  // Multiplies that loss.
  // Moves each class target by half of this, towards 0.5.
  optional float label_smoothing = 10 [default = 0];
  // For YoloOutput: the objectness times the class's probability must be above it.
  optional float confidence_threshold = 11 [default = 0.005];
  optional float nms_threshold = 12 [default = 0.45];  // The IoU above which NMS drops a box.
  optional uint32 keep_top_k = 13 [default = 200];  // The most detections for each image.
  // DIoU-NMS: takes (distance of the centres / diagonal of the hull)^(2 beta) off each IoU.
  optional float diou_beta = 14;)",
     .wire_number = 7021,
     .cases = yolo_loss_cases});

}  // namespace
}  // namespace lungo::yolo

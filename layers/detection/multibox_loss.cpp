// SSD's loss. Each prior is given a target, and then has its loss and gradients.
#include "layers/detection/multibox_targets.hpp"
#include "layers/loss/loss_divisor.hpp"
#include "layers/loss/smooth_l1.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

constexpr int kLabels = 3;
constexpr Index kIgnoredPrior = -2;
constexpr Index kNoClass = -1;

struct Formula {
  ClassMap class_map;
  Index negative_class;
  bool logistic;
  bool squared;
  bool inside_only;
  bool matches_priors;
  float location_weight;
};

// The priors of the whole batch are counted by `i`.
struct Problem {
  LUNGO_KERNEL Index wanted_class(Index i) const {
    const float* own = targets + i * heads.slots;
    for (Index slot = heads.slots - 1; slot >= 0; --slot) {
      if (own[slot] >= 0)
        return formula.class_map.class_of(ground_truths[static_cast<Index>(own[slot])]);
    }
    return own[0] == kNoTarget ? kIgnoredPrior : formula.negative_class;
  }

  // Of a box that has an object. `slopes` are their derivatives by the predicted offsets.
  LUNGO_KERNEL Offsets box_errors(Index i, Index slot, Offsets& slopes) const {
    const Index image = i / heads.priors;
    const Index prior = i % heads.priors;
    const Index number = i * heads.slots + slot;
    const Box from = heads.prior_box(image, prior);
    const Offsets variances = heads.variances(prior);
    Offsets errors = encode_box(heads.code, from, variances,
                                ground_truths[static_cast<Index>(targets[number])].box);
    Offsets corners{};
    if (formula.inside_only) {
      (formula.matches_priors ? from : heads.predicted_box(image, prior, slot))
          .write_to(&corners[0]);
    }
    for (int k = 0; k < 4; ++k) {
      slopes[k] = heads.variance_in_target ? 1 / variances[k] : 1;
      const bool outside = corners[k] < 0 || corners[k] > 1;
      errors[k] = outside ? 0 : slopes[k] * heads.offsets[4 * number + k] - errors[k];
    }
    return errors;
  }

  Heads heads;
  Formula formula;
  const GroundTruthRow* ground_truths;
  const float* targets;
};

LUNGO_KERNEL float log_sum_exp(const float* x, Index count) {
  float largest = x[0];
  for (Index c = 1; c < count; ++c) largest = std::max(largest, x[c]);
  float sum = 0;
  for (Index c = 0; c < count; ++c) sum += std::exp(x[c] - largest);
  return largest + std::log(sum);
}

// From the scores rather than the probabilities, which would underflow for a confident mistake.
LUNGO_KERNEL float class_loss(const float* x, Index classes, Index wanted, bool logistic) {
  if (!logistic) return log_sum_exp(x, classes) - x[wanted];
  float sum = 0;
  for (Index c = 0; c < classes; ++c) sum += softplus(c == wanted ? -x[c] : x[c]);
  return sum;
}

LUNGO_KERNEL void prior_loss(Index i, const Problem& p, LossDivisor divisor, Terms terms) {
  const Index classes = p.heads.classes;
  const Index wanted = p.wanted_class(i);
  float loss = wanted == kIgnoredPrior
                   ? 0
                   : class_loss(p.heads.scores + i * classes, classes, wanted, p.formula.logistic);
  float count = divisor.count(false, i % p.heads.priors == 0);
  for (Index slot = 0; slot < p.heads.slots; ++slot) {
    if (p.targets[i * p.heads.slots + slot] < 0) continue;
    Offsets slopes;
    for (const float error : p.box_errors(i, slot, slopes)) {
      loss +=
          p.formula.location_weight * (p.formula.squared ? error * error / 2 : smooth_l1(error));
    }
    count += divisor.count(true, false) - divisor.count(false, false);
  }
  terms.values[i] = loss;
  terms.counts[i] = count;
}

// These two write only where there is a gradient, which is at few priors.
LUNGO_KERNEL void score_gradients(Index i, const Problem& p, const float* term_gradient,
                                  float* dx) {
  const Index wanted = p.wanted_class(i);
  if (wanted == kIgnoredPrior) return;
  const Index classes = p.heads.classes;
  const float* x = p.heads.scores + i * classes;
  const float log_divisor = p.formula.logistic ? 0 : log_sum_exp(x, classes);
  for (Index c = 0; c < classes; ++c) {
    const float probability = p.formula.logistic ? sigmoid(x[c]) : std::exp(x[c] - log_divisor);
    dx[i * classes + c] = *term_gradient * (probability - (c == wanted ? 1.0F : 0.0F));
  }
}

LUNGO_KERNEL void offset_gradients(Index number, const Problem& p, const float* term_gradient,
                                   float* dx) {
  if (p.targets[number] < 0) return;
  Offsets slopes;
  const Offsets errors = p.box_errors(number / p.heads.slots, number % p.heads.slots, slopes);
  for (int k = 0; k < 4; ++k) {
    dx[4 * number + k] = *term_gradient * p.formula.location_weight * slopes[k] *
                         (p.formula.squared ? errors[k] : smooth_l1_slope(errors[k]));
  }
}

Formula formula_in(const Params& params, const MultiBoxTargets& targets) {
  const bool logistic = params.get<std::string>("conf_loss_type") == "LOGISTIC";
  return {targets.class_map,
          logistic && !targets.mines() ? kNoClass : targets.class_map.background,
          logistic,
          params.get<std::string>("loc_loss_type") == "L2",
          params.get<bool>("bp_inside"),
          targets.matches_priors,
          params.get<float>("loc_weight")};
}

class MultiBoxLoss : public Layer {
 public:
  explicit MultiBoxLoss(const LayerSpec& spec)
      : options_(spec.params.child("multibox_loss_param"), "encode_variance_in_target",
                 kLabels + 1),
        targets_(spec.params.child("multibox_loss_param"), options_.classes()),
        formula_(formula_in(spec.params.child("multibox_loss_param"), targets_)),
        divisor_(spec.params.child("loss_param")) {}

  void declare(Declaration& d) const override {
    const Heads heads = options_.fit(d.inputs);
    require_rows(d.inputs[kLabels], kLabels, GroundTruthRow::kValues, "labelled boxes");
    d.loss_output(heads.images * heads.priors);
    d.labels = targets_.labels_at(kLabels, heads);
    for (int input = 2; input < std::ssize(d.inputs); ++input)
      d.inputs_without_gradient.push_back(input);
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.saved = {r.inputs[0].count() / 4};
    r.forward_scratch = targets_.scratch_floats(options_.fit(r.inputs), r.inputs[kLabels]);
  }

  void forward(const Context& c) const override {
    const Problem p = problem(c);
    const Tasks priors{p.heads.images * p.heads.priors};
    targets_.match(c, p.heads, c.inputs[kLabels], c.saved[0].data);
    if (targets_.mines()) {
      Problem unweighted = p;
      unweighted.formula.location_weight = 1;
      parallel_for<prior_loss>(c.device, priors, unweighted, divisor_, c.terms);
      targets_.mine(c, p.heads, c.terms.values, c.saved[0].data);
    }
    parallel_for<prior_loss>(c.device, priors, p, divisor_, c.terms);
  }

  void backward(const Context& c) const override {
    const Problem p = problem(c);
    const Index priors = p.heads.images * p.heads.priors;
    if (const Tensor& dx = c.input_gradients[0]) {
      c.device.zero(dx.data, dx.count());
      parallel_for<offset_gradients>(c.device, priors * p.heads.slots, p, c.term_gradient, dx.data);
    }
    if (const Tensor& dx = c.input_gradients[1]) {
      c.device.zero(dx.data, dx.count());
      parallel_for<score_gradients>(c.device, Tasks{priors}, p, c.term_gradient, dx.data);
    }
  }

 private:
  Problem problem(const Context& c) const {
    return {options_.on_device(c.inputs), formula_, items_in<GroundTruthRow>(c.inputs[kLabels]),
            c.saved[0].data};
  }

  HeadOptions options_;
  MultiBoxTargets targets_;
  Formula formula_;
  LossDivisor divisor_;
};

// Random corners leave some of the 24 priors empty, which must do no harm. Rows of 0 and 1 are
// objects of two classes in two images, of which one in 16 has a box: the whole image.
void multibox_cases(Cases& c) {
  const std::string classes = "num_classes: 3 background_label_id: 2 ";
  std::vector inputs = {normal({2, 96}), normal({2, 72}), positive({1, 2, 96}),
                        labels({1, 1, 96, 8}, 2)};
  c.add("mined", classes + "code_type: CENTER_SIZE neg_pos_ratio: 1 loc_weight: 2", inputs);
  c.add("hard", classes + "mining_type: HARD_EXAMPLE sample_size: 24 loc_loss_type: L2", inputs);
  c.add("suppressed", classes + "neg_pos_ratio: 4 nms_param { nms_threshold: 0.3 top_k: 20 }",
        inputs);
  const std::string logistic = "conf_loss_type: LOGISTIC neg_pos_ratio: 99 code_type: CORNER_SIZE";
  // Its sum is large, so a small step would drown in rounding.
  c.add("logistic", classes + logistic + " loc_loss_type: L2", inputs).step = 0.05F;
  c.add("inside", classes + "bp_inside: true encode_variance_in_target: true neg_pos_ratio: 0",
        inputs);
  c.add("unshared", classes + "share_location: false mining_type: NONE", inputs).inputs[0] =
      normal({2, 288});
  inputs.insert(inputs.end(), {normal({2, 48}), normal({2, 96})});
  c.add("refined", classes + "code_type: CENTER_SIZE neg_pos_ratio: 99", inputs);
}

const RegisterLayer<MultiBoxLoss> kMultiBoxLoss(
    {.name = "MultiBoxLoss",
     .summary = "SSD's loss, from offsets, scores, priors and labelled boxes. RefineDet adds "
                "objectness and refining offsets.",
     .inputs = {4, 6},
     .outputs = {0, 1},
     .options = {"multibox_loss_param", "loss_param"},
     .schema = R"(
  enum LocLossType { L2 = 0; SMOOTH_L1 = 1; }
  enum ConfLossType { SOFTMAX = 0; LOGISTIC = 1; }
  enum MatchType { BIPARTITE = 0; PER_PREDICTION = 1; }
  enum MiningType { NONE = 0; MAX_NEGATIVE = 1; HARD_EXAMPLE = 2; }
  optional LocLossType loc_loss_type = 1 [default = SMOOTH_L1];  // The loss of the offsets.
  optional ConfLossType conf_loss_type = 2 [default = SOFTMAX];  // The loss of the scores.
  optional float loc_weight = 3 [default = 1];  // Multiplies the loss of the offsets.
  optional uint32 num_classes = 4;  // With the background.
  optional bool share_location = 5 [default = true];  // One box serves all classes.
  // Each object takes its best prior. PER_PREDICTION adds all that overlap it enough.
  optional MatchType match_type = 6 [default = PER_PREDICTION];
  optional float overlap_threshold = 7 [default = 0.5];  // The IoU that is enough for a match.
  optional bool use_prior_for_matching = 8 [default = true];  // Or else the predicted boxes.
  optional uint32 background_label_id = 9 [default = 0];  // The class of the negatives.
  optional bool use_difficult_gt = 10 [default = true];  // Trains on difficult objects too.
  optional bool do_neg_mining = 11;  // The older form of `mining_type`: false is NONE.
  optional float neg_pos_ratio = 12 [default = 3];  // MAX_NEGATIVE's negatives for each match.
  optional float neg_overlap = 13 [default = 0.5];  // MAX_NEGATIVE mines only below this IoU.
  // How offsets move a prior.
  optional PriorBoxParameter.CodeType code_type = 14 [default = CORNER];
  // The variances divide the errors, and do not scale the predictions.
  optional bool encode_variance_in_target = 16 [default = false];
  optional bool map_object_to_agnostic = 17 [default = false];  // Puts all objects in one class.
  // Leaves out boxes that cross the image's edge.
  optional bool ignore_cross_boundary_bbox = 18 [default = false];
  // Learns only the corners that lie inside the image.
  optional bool bp_inside = 19 [default = false];
  // Trains on all priors, on the matches and the worst negatives, or on the worst of all.
  optional MiningType mining_type = 20 [default = MAX_NEGATIVE];
  optional NonMaximumSuppressionParameter nms_param = 21;  // NMS among the priors that are mined.
  optional int32 sample_size = 22 [default = 64];  // HARD_EXAMPLE's priors for each image.
  optional bool use_prior_for_nms = 23 [default = false];  // Or else the predicted boxes.
  // RefineDet's: a prior of lower objectness is not mined. Giving it with `num_classes: 2` puts all
  // objects in one class.
  optional float objectness_score = 24 [default = 0.01];
  // MAX_NEGATIVE takes at least this many from each image, even from one without objects.
  optional uint32 min_negatives = 7001 [default = 0];)",
     .cases = multibox_cases});

}  // namespace
}  // namespace lungo

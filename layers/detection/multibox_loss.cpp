// SSD's loss. The host gives each prior a target, and kernels compute the losses and gradients.
#include "layers/activation/logistic.hpp"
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
  return {targets.class_map(),
          logistic && !targets.mines() ? kNoClass : targets.class_map().background,
          logistic,
          params.get<std::string>("loc_loss_type") == "L2",
          params.get<bool>("bp_inside"),
          targets.matches_priors(),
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
    const Index priors = heads.images * heads.priors;
    d.loss_output(priors);
    d.host_values = priors * (targets_.mines() ? 3 : heads.slots);
    if (targets_.reads_offsets()) d.host_values += d.inputs[0].count();
    for (int input = 2; input < std::ssize(d.inputs); ++input) {
      d.inputs_without_gradient.push_back(input);
      d.host_values += d.inputs[input].count();
    }
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override { r.saved = {r.inputs[0].count() / 4}; }

  void forward(const Context& c) const override {
    const HostHeads host(c.device, options_, c.inputs, targets_.reads_offsets(), false);
    const Heads& heads = host.heads();
    const HostInput labels(c.device, c.inputs[kLabels]);
    targets_.check(labels.rows<GroundTruthRow>(), kLabels, heads);

    const Index each = heads.priors * heads.slots;
    const Tasks priors{heads.images * heads.priors};
    const HostOutput targets(c.device, {c.saved[0].data, {heads.images * each}});
    const auto targets_of = [&](Index image) {
      return targets.values().subspan(image * each, each);
    };
    for_each_on_host(c.device, heads.images, [&](Index image) {
      targets_.match(heads, image, labels.rows<GroundTruthRow>(), targets_of(image));
    });
    targets.send();

    if (targets_.mines()) {
      Problem unweighted = problem(c);
      unweighted.formula.location_weight = 1;
      parallel_for<prior_loss>(c.device, priors, unweighted, divisor_, c.terms);
      const HostInput losses(c.device, {c.terms.values, {priors.count}});
      for_each_on_host(c.device, heads.images, [&](Index image) {
        targets_.mine(heads, image, losses.values().subspan(image * each, each), targets_of(image));
      });
      targets.send();
    }
    parallel_for<prior_loss>(c.device, priors, problem(c), divisor_, c.terms);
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
    return {options_.on_device(c.inputs), formula_,
            reinterpret_cast<const GroundTruthRow*>(c.inputs[kLabels].data), c.saved[0].data};
  }

  HeadOptions options_;
  MultiBoxTargets targets_;
  Formula formula_;
  LossDivisor divisor_;
};

const RegisterLayer<MultiBoxLoss> kMultiBoxLoss(
    {.name = "MultiBoxLoss",
     .summary = "SSD's loss, from offsets, scores, priors and labelled boxes. RefineDet adds "
                "objectness and refining offsets.",
     .inputs = {4, 6},
     .outputs = {0, 1},
     .options = {"multibox_loss_param", "loss_param"}});

}  // namespace
}  // namespace lungo

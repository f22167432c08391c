// The cross-entropy of every class of every cell, over the sum of the scores to learn.
#include "layers/anchor_free/targets.hpp"

namespace lungo::anchor_free {
namespace {

// log(1 + e^x). The series for atanh takes the place of a call, so that a loop is vectorised.
LUNGO_KERNEL float background_loss(float logit) {
  const float small = activations::exp(-std::abs(logit));
  const float z = small / (2 + small);
  const float s = z * z;
  const float tail = 1.F / 7 + s * (1.F / 9 + s * (1.F / 11 + s / 13));
  return (logit > 0 ? logit : 0) + 2 * z * (1 + s * (1.F / 3 + s * (1.F / 5 + s * tail)));
}

// The class that the cell's target speaks of, or -1.
constexpr Index class_of(const CellTarget& target, const Levels& scores) {
  const bool is_known = target.label >= 0 && target.label < static_cast<float>(scores.channels);
  return is_known ? static_cast<Index>(target.label) : -1;
}

LUNGO_KERNEL void class_term(Index cell, const Levels& scores, const CellTarget* targets,
                             Terms terms) {
  const Channels logits = scores[scores.cell(cell)];
  const CellTarget& target = targets[cell];
  float loss = sum_of(scores.channels, [&](Index c) { return background_loss(logits[c]); });
  if (const Index own = class_of(target, scores); own >= 0)
    loss -= target.has_object() ? target.score * logits[own] : background_loss(logits[own]);
  terms.values[cell] = loss;
  terms.counts[cell] = target.score;
}

LUNGO_KERNEL void class_gradient(Index cell, const Levels& scores, const CellTarget* targets,
                                 const float* term_gradient, const Levels& gradients) {
  const Cell at = scores.cell(cell);
  if (!gradients.has_values(at)) return;
  const Channels logits = scores[at];
  const Channels gradient = gradients[at];
  const float factor = *term_gradient;
  LUNGO_INDEPENDENT
  for (Index c = 0; c < scores.channels; ++c) gradient[c] = factor * sigmoid(logits[c]);
  const CellTarget& target = targets[cell];
  if (const Index own = class_of(target, scores); own >= 0)
    gradient[own] = target.has_object() ? gradient[own] - factor * target.score : 0;
}

class AlignedClassLoss : public Layer {
 public:
  explicit AlignedClassLoss(const LayerSpec& spec)
      : levels_(levels_in(spec, 1, 1, "each one's scores, and then the targets")) {}

  void declare(Declaration& d) const override {
    const Levels scores(std::span(d.inputs).first(levels_), "scores");
    require_targets(d.inputs[levels_], scores);
    d.loss_output(scores.batch_cells());
    declare_over_levels(d, levels_);
  }

  void forward(const Context& c) const override {
    const Levels scores(c.inputs.first(levels_), c.layout);
    parallel_for<class_term>(c.device, Tasks{scores.batch_cells()}, scores,
                             targets_in(c.inputs[levels_]), c.terms);
  }

  void backward(const Context& c) const override {
    const Levels scores(c.inputs.first(levels_), c.layout);
    parallel_for<class_gradient>(c.device, Tasks{scores.batch_cells()}, scores,
                                 targets_in(c.inputs[levels_]), c.term_gradient,
                                 scores.over(c.input_gradients));
  }

 private:
  int levels_;
};

const RegisterLayer<AlignedClassLoss> kAlignedClassLoss(
    {.name = "AlignedClassLoss",
     .summary =
         "The binary cross-entropy of an anchor-free head's classes, from each level's "
         "scores and then the top of TaskAlignedTargets, over the sum of the scores to learn.",
     .inputs = {2, Arity::kAny},
     .outputs = {0, 1},
     .cases = [](Cases& c) {
       c.add_layer("two_levels", "",
                   {normal({2, 11, 2, 3}), normal({2, 11, 1, 2}), positive({2, 8, 7})})
           .step = 0.05F;
     }});

}  // namespace
}  // namespace lungo::anchor_free

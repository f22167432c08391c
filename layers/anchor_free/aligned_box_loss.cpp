// One minus the CIoU (Zheng et al., 2020) of each assigned cell's box, and a loss on each of its
// four distances: the distribution focal loss (Li et al., 2020), or for plain distances L1.
#include <fmt/core.h>

#include "layers/anchor_free/targets.hpp"
#include "layers/yolo/overlap_loss.hpp"

namespace lungo::anchor_free {
namespace {

struct BoxProblem {
  Levels boxes;
  const CellTarget* targets;
  yolo::BoxLoss overlap;
  float side_weight;  // Of one side.
};

// The two bins around a distance share it, by how near they are.
struct Neighbours {
  LUNGO_KERNEL Neighbours(float distance, Index bins) {
    const float reached = distance > 0 ? std::min(distance, static_cast<float>(bins) - 1.01F) : 0;
    below = static_cast<Index>(reached);
    share_above = reached - static_cast<float>(below);
  }
  constexpr float share(Index bin) const {
    return bin == below ? 1 - share_above : (bin == below + 1 ? share_above : 0);
  }

  Index below;
  float share_above;
};

// The loss of one cell. If `gradient` has values, it gets `factor` times the loss's.
LUNGO_KERNEL float cell_box_loss(const BoxProblem& problem, const Cell& at, const Distances& wanted,
                                 Channels gradient, float factor) {
  const Index bins = problem.boxes.channels / kSides;
  const Distances own = predicted_distances(problem.boxes, at);
  const yolo::Sloped overlap = yolo::loss_of_box(problem.overlap, box_of(own), box_of(wanted));
  const Levels::Level& level = problem.boxes.list[at.level];
  float loss = overlap.value;
  for (int side = 0; side < kSides; ++side) {
    // A distance moves the centre by a half, and the width or the height by the whole.
    const int axis = side % 2;
    const float slope = (side < 2 ? -0.5F : 0.5F) * overlap.slopes[axis] + overlap.slopes[2 + axis];
    if (bins == 1) {
      const float weight =
          problem.side_weight / static_cast<float>(axis == 0 ? level.width : level.height);
      const float error = own[side] - wanted[side];
      loss += weight * std::abs(error);
      if (gradient.data != nullptr)
        gradient[side] = factor * (slope + (error < 0 ? -weight : weight));
      continue;
    }
    const Distribution predicted(problem.boxes[at].from(side * bins), bins);
    const Neighbours near(wanted[side], bins);
    for (Index bin = near.below; bin <= near.below + 1; ++bin)
      loss += problem.side_weight * near.share(bin) * predicted.cross_entropy(bin);
    for (Index bin = 0; gradient.data != nullptr && bin < bins; ++bin) {
      const float p = predicted.probability(bin);
      gradient[side * bins + bin] = factor * (slope * p * (static_cast<float>(bin) - own[side]) +
                                              problem.side_weight * (p - near.share(bin)));
    }
  }
  return loss;
}

LUNGO_KERNEL void box_term(Index cell, const BoxProblem& problem, Terms terms) {
  const CellTarget& target = problem.targets[cell];
  terms.counts[cell] = target.score;
  terms.values[cell] = 0;
  if (!target.has_object()) return;
  terms.values[cell] =
      target.score * cell_box_loss(problem, problem.boxes.cell(cell), target.distances, {}, 0);
}

LUNGO_KERNEL void box_gradient(Index cell, const BoxProblem& problem, const float* term_gradient,
                               const Levels& gradients) {
  const CellTarget& target = problem.targets[cell];
  if (!target.has_object()) return;
  const Cell at = problem.boxes.cell(cell);
  if (gradients.has_values(at))
    cell_box_loss(problem, at, target.distances, gradients[at], *term_gradient * target.score);
}

class AlignedBoxLoss : public Layer {
 public:
  explicit AlignedBoxLoss(const LayerSpec& spec)
      : levels_(levels_in(spec, 1, 1, "each one's boxes, and then the targets")) {
    const Params params = spec.params.child("aligned_box_loss_param");
    overlap_ = yolo::box_loss_named(params.get<std::string>("overlap"));
    distance_weight_ = params.get<float>("distance_weight");
    if (!(distance_weight_ >= 0)) {
      throw Error(params.where("distance_weight"),
                  fmt::format("`distance_weight` cannot be {}", distance_weight_),
                  "give a number of 0 or more");
    }
  }

  void declare(Declaration& d) const override {
    const Levels boxes = box_levels(std::span(d.inputs).first(levels_));
    require_targets(d.inputs[levels_], boxes);
    d.loss_output(boxes.batch_cells());
    declare_over_levels(d, levels_);
  }

  void forward(const Context& c) const override {
    const BoxProblem problem = problem_of(c);
    parallel_for<box_term>(c.device, Tasks{problem.boxes.batch_cells()}, problem, c.terms);
  }

  void backward(const Context& c) const override {
    const BoxProblem problem = problem_of(c);
    zero_gradients(c);
    parallel_for<box_gradient>(c.device, Tasks{problem.boxes.batch_cells()}, problem,
                               c.term_gradient, problem.boxes.over(c.input_gradients));
  }

 private:
  BoxProblem problem_of(const Context& c) const {
    return {{c.inputs.first(levels_), c.layout},
            targets_in(c.inputs[levels_]),
            overlap_,
            distance_weight_ / kSides};
  }

  int levels_;
  yolo::BoxLoss overlap_;
  float distance_weight_;
};

// CIoU's gradient holds a weight constant, which a finite difference would not.
void aligned_box_cases(Cases& c) {
  c.add("bins", "overlap: DIOU",
        {normal({2, 16, 1, 2}), normal({2, 16, 1, 1}), positive({2, 3, 7})})
      .step = 0.02F;
  c.add("distances", "overlap: DIOU distance_weight: 1",
        {positive({1, 4, 2, 2}), positive({1, 4, 7})})
      .step = 0.002F;
}

const RegisterLayer<AlignedBoxLoss> kAlignedBoxLoss(
    {.name = "AlignedBoxLoss",
     .summary =
         "The loss of an anchor-free head's boxes, from each level's boxes and then the top "
         "of TaskAlignedTargets. It is a mean over cells, weighted by their scores to learn.",
     .inputs = {2, Arity::kAny},
     .outputs = {0, 1},
     .options = {"aligned_box_loss_param"},
     .schema = R"(
  enum Overlap { IOU = 1; GIOU = 2; DIOU = 3; CIOU = 4; }
  optional Overlap overlap = 1 [default = CIOU];  // One minus this is the box's loss.
  // Multiplies the distribution focal loss or, with one bin a side, L1 in fractions of the input.
  optional float distance_weight = 2 [default = 0.2];)",
     .cases = aligned_box_cases});

}  // namespace
}  // namespace lungo::anchor_free

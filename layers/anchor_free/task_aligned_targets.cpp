// Task-aligned assignment (Feng et al., 2021). An object is learnt by the cells inside it that
// already predict it best, by score^alpha * CIoU^beta.
#include <fmt/core.h>

#include "layers/anchor_free/targets.hpp"
#include "layers/detection/ground_truth_rows.hpp"
#include "layers/yolo/overlap_loss.hpp"

namespace lungo::anchor_free {
namespace {

constexpr int kMostChoices = 32;

struct Rule {
  int choices;
  float alpha;
  float beta;
  float least_side;
  bool one_to_one;
};

// How well one cell predicts one object.
struct Fit {
  float alignment = 0;
  float overlap = 0;
};

struct Claim {
  int object = -1;
  Fit fit;
};

// The rows of the labels among which an image's lie.
struct ObjectRange {
  int first = 0;
  int end = 0;
};

// The cells of one level whose centres lie inside an object.
struct Window {
  constexpr bool holds(const Cell& at) const {
    return at.column >= left && at.column < right && at.row >= top && at.row < bottom;
  }
  Index left, top, right, bottom;
};

struct Assignment {
  constexpr bool is_object(Index row) const {
    const GroundTruthRow& object = objects[row];
    return object.image >= 0 && object.image < static_cast<float>(boxes.images) &&
           object.label >= 1 && object.label <= static_cast<float>(scores.channels) &&
           !object.box.clipped().empty();
  }
  constexpr bool is_learnt(Index row) const {
    return is_object(row) && objects[row].difficult != GroundTruthRow::kCrowd;
  }

  // A small object counts as larger, or no centre might lie inside it.
  LUNGO_KERNEL Window window(Index row, int level) const {
    const Box box = objects[row].box.clipped();
    const Box least = boxes.in_cells({0, 0, 1, 1}, 0);
    const Box reach =
        boxes.in_cells(Box::around(box.centre_x(), box.centre_y(),
                                   std::max(box.width(), rule.least_side / least.width()),
                                   std::max(box.height(), rule.least_side / least.height()))
                           .clipped(),
                       level);
    const auto after = [](float edge) { return static_cast<Index>(std::floor(edge + 0.5F)); };
    const auto before = [](float edge) { return static_cast<Index>(std::ceil(edge - 0.5F)); };
    return {after(reach.xmin), after(reach.ymin), before(reach.xmax), before(reach.ymax)};
  }

  constexpr Box box_about(Index row, const Cell& at) const {
    return about_centre(boxes.in_cells(objects[row].box.clipped(), at.level), at);
  }

  LUNGO_KERNEL Fit fit(Index row, const Cell& at) const {
    const Box own = box_of(predicted[boxes.number(at)]);
    const float overlap =
        1 - yolo::loss_of_box(yolo::BoxLoss::kCiou, own, box_about(row, at)).value;
    if (!(overlap > 0)) return {};
    const float score = sigmoid(scores[at][static_cast<Index>(objects[row].label) - 1]);
    return {std::pow(score, rule.alpha) * std::pow(overlap, rule.beta), overlap};
  }

  template <typename Visit>
  LUNGO_KERNEL void for_cells_inside(Index row, const Visit& visit) const {
    for (Cell at{static_cast<Index>(objects[row].image)}; at.level < boxes.count; ++at.level) {
      const Window inside = window(row, at.level);
      for (at.row = inside.top; at.row < inside.bottom; ++at.row) {
        for (at.column = inside.left; at.column < inside.right; ++at.column) visit(at);
      }
    }
  }

  constexpr bool has_chosen(Index row, Index cell) const {
    for (int rank = 0; rank < rule.choices; ++rank) {
      if (chosen[row * rule.choices + rank] == cell) return true;
    }
    return false;
  }

  Rule rule;
  Levels boxes;
  Levels scores;
  const GroundTruthRow* objects;
  Index object_count;

  // Scratch, in the order in which it is filled.
  ObjectRange* ranges;
  Distances* predicted;
  Window* windows;
  Index* chosen;
  Claim* claims;
  CellTarget* targets;
};

LUNGO_KERNEL void find_objects(Index image, const Assignment& a) {
  ObjectRange range;
  for (int row = 0; row < a.object_count; ++row) {
    if (a.objects[row].image != static_cast<float>(image)) continue;
    range = {range.end == 0 ? row : range.first, row + 1};
  }
  a.ranges[image] = range;
}

LUNGO_KERNEL void decode_cell(Index cell, const Assignment& a) {
  a.predicted[cell] = predicted_distances(a.boxes, a.boxes.cell(cell));
}

LUNGO_KERNEL void choose_cells(Index row, const Assignment& a) {
  Index* const chosen = a.chosen + row * a.rule.choices;
  std::array<float, kMostChoices> alignments{};
  for (int rank = 0; rank < a.rule.choices; ++rank) chosen[rank] = -1;
  for (int level = 0; level < a.boxes.count; ++level)
    a.windows[row * a.boxes.count + level] = a.is_object(row) ? a.window(row, level) : Window{};
  if (!a.is_learnt(row)) return;
  a.for_cells_inside(row, [&](const Cell& at) {
    const float alignment = a.fit(row, at).alignment;
    int rank = a.rule.choices - 1;
    if (!(alignment > alignments[rank])) return;
    for (; rank > 0 && alignment > alignments[rank - 1]; --rank) {
      alignments[rank] = alignments[rank - 1];
      chosen[rank] = chosen[rank - 1];
    }
    alignments[rank] = alignment;
    chosen[rank] = a.boxes.number(at);
  });
}

// A cell that several objects have chosen goes to whichever object its box overlaps most.
LUNGO_KERNEL void settle_claims(Index cell, const Assignment& a) {
  const Cell at = a.boxes.cell(cell);
  const ObjectRange range = a.ranges[at.image];
  const auto is_inside = [&](int row) {
    return a.windows[row * a.boxes.count + at.level].holds(at) &&
           a.objects[row].image == static_cast<float>(at.image);
  };
  Claim claim;
  CellTarget target;
  int claimants = 0;
  for (int row = range.first; row < range.end; ++row) {
    if (!is_inside(row)) continue;
    if (!a.is_learnt(row)) target = {CellTarget::kInCrowd, a.objects[row].label - 1};
    if (a.has_chosen(row, cell) && claimants++ == 0) claim = {row, a.fit(row, at)};
  }
  for (int row = range.first; claimants > 1 && row < range.end; ++row) {
    if (!is_inside(row) || !a.is_learnt(row)) continue;
    if (const Fit fit = a.fit(row, at); fit.overlap > claim.fit.overlap) claim = {row, fit};
  }
  a.claims[cell] = claim;
  a.targets[cell] = target;
}

// Scores are scaled so that the best aligned of an object's cells is to score their best overlap.
LUNGO_KERNEL void write_targets(Index row, const Assignment& a) {
  if (!a.is_learnt(row)) return;
  Fit best;
  Index best_cell = -1;
  a.for_cells_inside(row, [&](const Cell& at) {
    const Claim& claim = a.claims[a.boxes.number(at)];
    if (claim.object != row) return;
    if (claim.fit.alignment > best.alignment) best_cell = a.boxes.number(at);
    best = {std::max(best.alignment, claim.fit.alignment),
            std::max(best.overlap, claim.fit.overlap)};
  });
  a.for_cells_inside(row, [&](const Cell& at) {
    const Index cell = a.boxes.number(at);
    if (a.claims[cell].object != row || (a.rule.one_to_one && cell != best_cell)) return;
    const Fit own = a.claims[cell].fit;
    const float overlap = a.rule.one_to_one ? own.overlap : best.overlap;
    const Box box = a.box_about(row, at);
    a.targets[cell] = {static_cast<float>(row),
                       std::floor(a.objects[row].label) - 1,
                       overlap * own.alignment / (best.alignment + 1e-9F),
                       {-box.xmin, -box.ymin, box.xmax, box.ymax}};
  });
}

Rule rule_in(const Params& params) {
  for (const char* field : {"alpha", "beta", "least_side"}) {
    if (const auto value = params.get<float>(field); !(value >= 0 && value <= 100)) {
      throw Error(params.where(field), fmt::format("`{}` cannot be {}", field, value),
                  "give a number from 0 to 100");
    }
  }
  const auto choices = params.get<Index>("top_k");
  if (choices < 1 || choices > kMostChoices) {
    throw Error(params.where("top_k"), fmt::format("`top_k` cannot be {}", choices),
                fmt::format("give a number from 1 to {}", kMostChoices));
  }
  return {static_cast<int>(choices), params.get<float>("alpha"), params.get<float>("beta"),
          params.get<float>("least_side"), params.get<bool>("one_to_one")};
}

class TaskAlignedTargets : public Layer {
 public:
  explicit TaskAlignedTargets(const LayerSpec& spec)
      : levels_(levels_in(spec, 2, 1, "each one's boxes, each one's scores, and then the labels")),
        labels_(2 * levels_),
        rule_(rule_in(spec.params.child("task_aligned_param"))) {}

  void declare(Declaration& d) const override {
    const Levels boxes = box_levels(std::span(d.inputs).first(levels_));
    const Levels scores(std::span(d.inputs).subspan(levels_, levels_), "scores");
    scores.require_cells_of(boxes);
    require_rows(d.inputs[labels_], labels_, GroundTruthRow::kValues, "labelled boxes");
    d.output({boxes.images, boxes.cells, CellTarget::kValues});
    d.labels = {.input = labels_, .classes = scores.channels, .of_objects = true};
    declare_over_levels(d, 0);
  }

  void reserve(Reservation& r) const override {
    const Index cells = r.outputs[0].count(0, 2);
    const Index objects = r.inputs[labels_].count() / GroundTruthRow::kValues;
    r.forward_scratch = {floats_of<ObjectRange>(r.outputs[0][0]), floats_of<Distances>(cells),
                         floats_of<Window>(objects * levels_),
                         floats_of<Index>(objects * rule_.choices), floats_of<Claim>(cells)};
  }

  void forward(const Context& c) const override {
    const Assignment a{rule_,
                       {c.inputs.first(levels_), c.layout},
                       {c.inputs.subspan(levels_, levels_), c.layout},
                       items_in<GroundTruthRow>(c.inputs[labels_]),
                       c.inputs[labels_].count() / GroundTruthRow::kValues,
                       items_in<ObjectRange>(c.scratch[0]),
                       items_in<Distances>(c.scratch[1]),
                       items_in<Window>(c.scratch[2]),
                       items_in<Index>(c.scratch[3]),
                       items_in<Claim>(c.scratch[4]),
                       items_in<CellTarget>(c.outputs[0])};
    parallel_for<find_objects>(c.device, Tasks{a.boxes.images}, a);
    parallel_for<decode_cell>(c.device, Tasks{a.boxes.batch_cells()}, a);
    parallel_for<choose_cells>(c.device, Tasks{a.object_count}, a);
    parallel_for<settle_claims>(c.device, Tasks{a.boxes.batch_cells()}, a);
    parallel_for<write_targets>(c.device, Tasks{a.object_count}, a);
  }

 private:
  int levels_;
  int labels_;
  Rule rule_;
};

// Each row is an object of class 1 in image 1, whose box is the whole image or empty.
void task_aligned_cases(Cases& c) {
  for (const char* options : {"top_k: 3", "top_k: 4 one_to_one: true"}) {
    c.add(std::string_view(options).ends_with("true") ? "one_to_one" : "one_to_many", options,
          {normal({2, 16, 4, 6}), normal({2, 16, 2, 3}), normal({2, 3, 4, 6}), normal({2, 3, 2, 3}),
           objects(5, 2, 3)});
  }
}

const RegisterLayer<TaskAlignedTargets> kTaskAlignedTargets(
    {.name = "TaskAlignedTargets",
     .summary =
         "Assigns objects to the cells of an anchor-free head, from each level's boxes, each "
         "level's scores, and the labels. For each cell it gives the object's row or -1, its "
         "class from 0, the score to learn, and the distances to its four sides.",
     .inputs = {3, Arity::kAny},
     .options = {"task_aligned_param"},
     .schema = R"(
  optional uint32 top_k = 1 [default = 10];  // How many cells an object chooses.
  optional float alpha = 2 [default = 0.5];  // The power of the score, in a cell's alignment.
  optional float beta = 3 [default = 6];  // The power of the overlap.
  // An object chooses as if its sides were at least this many of the first level's cells.
  optional float least_side = 4 [default = 2];
  // An object keeps only its best cell, so that the head needs no NMS.
  optional bool one_to_one = 5 [default = false];)",
     .has_gradient = false,
     .cases = task_aligned_cases});

}  // namespace
}  // namespace lungo::anchor_free

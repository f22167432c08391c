#include "layers/detection/onnx_boxes.hpp"

#include <algorithm>

#include "boxes/detections.hpp"

namespace lungo::deploy {
namespace {

Wire first_pair(const Wire& boxes) {
  return slice(boxes, -1, 0, 2);
}
Wire second_pair(const Wire& boxes) {
  return slice(boxes, -1, 2, 4);
}

// ONNX turns a box that is inside out the right way round. To Lungo it is empty.
Wire without_inverted(const Wire& boxes) {
  const Wire near = first_pair(boxes);
  return concat({near, op("Max", {near, second_pair(boxes)})}, -1);
}

// Those of boxes that are suppressed become kDropped.
Wire scores_after_nms(const Wire& boxes, const Wire& scores, float least_score, float overlap,
                      Index most) {
  Builder& b = *boxes.builder;
  const Wire chosen =
      op("NonMaxSuppression", {without_inverted(boxes), scores, b.ints({most}),
                               b.floats({std::clamp(overlap, 0.F, 1.F)}), b.floats({least_score})});
  return op("ScatterND", {filled_like(scores, kDropped), chosen, op("GatherND", {scores, chosen})});
}

// The IoU, less a power of the relative distance of the centres. The last axis goes.
Wire distance_iou(const Wire& a, const Wire& b, float beta) {
  const auto area = [](const Wire& sides) { return pick(sides, -1, 0) * pick(sides, -1, 1); };
  const auto squared_length = [](const Wire& sides) {
    return op("ReduceSumSquare", {sides}, {{"axes", Ints{-1}}, {"keepdims", 0}});
  };
  const Wire a_near = first_pair(a);
  const Wire a_far = second_pair(a);
  const Wire b_near = first_pair(b);
  const Wire b_far = second_pair(b);
  const Wire shared = area(op("Relu", {op("Min", {a_far, b_far}) - op("Max", {a_near, b_near})}));
  const Wire distance = squared_length((a_near + a_far - b_near - b_far) * 0.5F) /
                        squared_length(op("Max", {a_far, b_far}) - op("Min", {a_near, b_near}));
  return shared / (area(a_far - a_near) + area(b_far - b_near) - shared) -
         op("Pow", {distance, a.builder->scalar(beta)});
}

// Of `scores`, images x items, as many of the best as any image has above the limit, and `least` or
// more.
Highest highest_above(const Wire& scores, float limit, Index least) {
  Builder& b = *scores.builder;
  const Wire counts =
      op("ReduceSum", {cast(above(scores, limit), Type::kFloat), b.ints({1})}, {{"keepdims", 0}});
  const Wire count = op("Max", {op("ReduceMax", {counts}), b.scalar(static_cast<float>(least))});
  const std::vector<Wire> made = b.add("TopK", {scores, cast(count, Type::kInt64)}, {}, 2);
  return {where(above(made[0], limit), made[0], kDropped), made[1]};
}

// `scores` take the place of the candidates' own.
Survivors best_by(const Wire& scores, const Candidates& candidates, Index count) {
  const Wire items = size_of(scores, 2);
  const Highest best = highest(reshape(scores, {0, -1}), std::max<Index>(count, 1));
  const Wire places = op("Mod", {best.places, items});
  return {best.values,
          candidates.share_boxes ? take(candidates.boxes, places)
                                 : take(reshape(candidates.boxes, {0, -1, 4}), best.places),
          cast(best.places / items, Type::kFloat), places, std::max<Index>(count, 1)};
}

}  // namespace

Wire boxes_around(const Wire& centres, const Wire& sides) {
  const Wire halves = sides * 0.5F;
  return concat({centres - halves, centres + halves}, -1);
}

Wire decode(BoxCode code, const Wire& priors, const Wire& offsets, float most_growth) {
  if (code == BoxCode::kCorner) return priors + offsets;
  const Wire near = first_pair(priors);
  const Wire far = second_pair(priors);
  const Wire sides = far - near;
  if (code == BoxCode::kCornerSize) return priors + offsets * concat({sides, sides}, -1);
  const Wire growth = op("Min", {second_pair(offsets), priors.builder->scalar(most_growth)});
  return boxes_around((near + far) * 0.5F + first_pair(offsets) * sides,
                      op("Exp", {growth}) * sides);
}

Wire least_side(const Wire& boxes) {
  return op("ReduceMin", {second_pair(boxes) - first_pair(boxes)},
            {{"axes", Ints{-1}}, {"keepdims", 0}});
}

Wire take(const Wire& list, const Wire& places) {
  return op("GatherND", {list, unsqueeze(places, {2})}, {{"batch_dims", 1}});
}

Survivors suppress(const Candidates& candidates, float least_score, float overlap, Index most) {
  const Index count = most < 0 ? candidates.least_count : std::min(most, candidates.least_count);
  Wire boxes = candidates.boxes;
  Wire scores = candidates.scores;
  if (!candidates.share_boxes) {
    // The operator's classes share their boxes, so each group goes as an image of its own.
    scores = unsqueeze(op("Flatten", {scores}, {{"axis", 2}}), {1});
    boxes = reshape(op("Flatten", {boxes}, {{"axis", 2}}), {0, -1, 4});
  }
  scores = op("Reshape", {scores_after_nms(boxes, scores, least_score, overlap, count),
                          op("Shape", {candidates.scores})});
  return best_by(scores, candidates, count);
}

Survivors best_of(const Candidates& candidates, float least_score, Index most) {
  return best_by(where(above(candidates.scores, least_score), candidates.scores, kDropped),
                 candidates, std::min(most, candidates.least_count));
}

Survivors suppress_by_diou(const Candidates& candidates, float least_score, float overlap,
                           float beta, Index most) {
  Builder& b = *candidates.scores.builder;
  const Index turns = most < 0 ? candidates.least_count : std::min(most, candidates.least_count);
  const Index count = std::max<Index>(turns, 1);
  const Highest ranked = highest_above(reshape(candidates.scores, {0, -1}), least_score, count);
  const Wire items = op("Mod", {ranked.places, size_of(candidates.scores, 2)});
  const Wire groups = ranked.places / size_of(candidates.scores, 2);
  const Wire boxes = take(candidates.boxes, items);

  // Each turn keeps the best box that is waiting, and drops those of its group that it covers.
  const auto turn = [&](const std::vector<Wire>& scores) -> Builder::Turn {
    const Wire& waiting = scores[0];
    const Wire best = highest(waiting, 1).places;
    const Wire is_best = op("Equal", {ranked.places, take(ranked.places, best)});
    const Wire is_covered =
        op("And", {op("Equal", {groups, take(groups, best)}),
                   above(distance_iou(boxes, take(boxes, best), beta), overlap)});
    const Wire left = where(op("Not", {op("Or", {is_best, is_covered})}), waiting, kDropped);
    return {above(op("ReduceMax", {left}, {{"keepdims", 0}}), kDropped),
            {left, op("Max", {scores[1], where(is_best, waiting, kDropped)})}};
  };
  const Highest kept =
      highest(b.loop(turns, {ranked.values, filled_like(ranked.values, kDropped)}, turn)[1], count);
  return {kept.values, take(boxes, kept.places), cast(take(groups, kept.places), Type::kFloat),
          take(items, kept.places), count};
}

Wire listed(const Wire& rows, const Wire& scores, Index values) {
  const Wire images =
      op("Expand", {unsqueeze(places_along(scores, 0), {1}), op("Shape", {scores})});
  const Wire all = reshape(concat({unsqueeze(images, {2}), rows}, 2), {-1, values + 1});
  return op("Compress", {all, reshape(above(scores, kDropped), {-1})}, {{"axis", 0}});
}

Wire detections(const Survivors& survivors, const Wire& labels, RowOrder order,
                const std::optional<Wire>& extra) {
  const Index fields = DetectionRow::kValues - (extra ? 0 : 1);
  Builder& b = *labels.builder;
  Wire rows =
      concat({unsqueeze(labels, {2}), unsqueeze(survivors.scores, {2}), survivors.boxes}, 2);
  if (extra) rows = concat({rows, unsqueeze(*extra, {2})}, 2);
  if (order == RowOrder::kByLabel) rows = take(rows, highest(labels * -1, survivors.count).places);

  // Each image gets one more row, which counts only if no other does.
  rows = pad(rows, 3, 1, 1, b.scalar(-1));
  const Wire found = above(op("ReduceMax", {survivors.scores}), kDropped);
  const Wire last = op("Where", {found, b.scalar(kDropped), b.scalar(0)});
  const Wire scores = slice(pick(rows, 2, 1), 1, 0, survivors.count);
  const Wire column = op("Expand", {last, op("Shape", {slice(scores, 1, 0, 1)})});
  return listed(rows, concat({scores, column}, 1), fields);
}

Wire as_detection_blob(const Wire& rows) {
  return unsqueeze(rows, {0, 1});
}

}  // namespace lungo::deploy

// The boxes of Mask R-CNN's two stages.
#include <algorithm>

#include "export/onnx/boxes.hpp"
#include "export/onnx/translation.hpp"
#include "layers/regions/region_coding.hpp"
#include "layers/regions/rois.hpp"

namespace lungo::deploy {
namespace {

// In both layers.
constexpr int kInfo = 3;

// Images x groups x items x 4, each inside its image.
Wire decoded(const Translation& t, const Wire& from, const Wire& offsets,
             const Offsets& variances) {
  Builder& b = t.builder();
  const Wire boxes =
      decode(BoxCode::kCentreSize, from, offsets * b.floats({4}, variances), kMostRegionGrowth);
  const Wire info = reshape(t.bottom(kInfo), {-1, 1, 1, InfoRow::kValues});
  return op("Min", {op("Max", {boxes, b.scalar(0)}), gather(info, 3, {1, 0, 1, 0})});
}

// Where each level starts among the anchors, and where the last ends.
Ints level_bounds(const Array& anchors) {
  const Index count = anchors.shape[0];
  const auto level = [&](Index i) { return anchors.values[i * AnchorRow::kValues]; };
  Ints bounds = {0};
  for (Index i = 1; i <= count; ++i) {
    if (i == count || level(i) != level(i - 1)) bounds.push_back(i);
  }
  return bounds;
}

// Images x levels x `each`. A level with fewer anchors is filled up.
Highest best_of_each_level(const Wire& scores, const Ints& bounds, Index each) {
  Builder& b = *scores.builder;
  std::vector<Wire> values;
  std::vector<Wire> places;
  for (std::size_t level = 0; level + 1 < bounds.size(); ++level) {
    const Index count = std::min(each, bounds[level + 1] - bounds[level]);
    const Highest best = highest(slice(scores, 2, bounds[level], bounds[level + 1]), count);
    values.push_back(pad(best.values, 3, 2, each - count, b.scalar(kDropped)));
    places.push_back(pad(best.places + b.index(bounds[level]), 3, 2, each - count, b.index(0)));
  }
  return {concat(values, 1), concat(places, 1)};
}

void region_proposals(const Translation& t) {
  enum { kScores, kOffsets, kAnchors };
  const Params options = t.options("region_proposals_param");
  const auto known = t.net.constants.find(t.layer.node.inputs[kAnchors]);
  if (known == t.net.constants.end())
    refuse("its anchors must come straight from an Anchors layer");
  const Ints bounds = level_bounds(known->second);
  const Index anchors = bounds.back();
  const Index levels = std::ssize(bounds) - 1;
  const Index each = std::min(options.get<Index>("top_k"), anchors);

  const Highest best =
      best_of_each_level(reshape(t.bottom(kScores), {-1, 1, anchors}), bounds, each);
  const Wire offsets =
      take(reshape(t.bottom(kOffsets), {-1, anchors, 4}), reshape(best.places, {0, -1}));
  const Wire from =
      op("Gather", {slice(t.bottom(kAnchors), 1, 1, AnchorRow::kValues), best.places});
  const Wire boxes = decoded(t, from, reshape(offsets, {0, levels, each, 4}), kAnchorVariances);
  const Wire scores = where(at_least(least_side(boxes), kLeastProposalSide), best.values, kDropped);
  const Survivors kept =
      suppress({scores, boxes, false, levels * each}, kDropped, options.get<float>("nms_threshold"),
               options.get<Index>("keep_top_k"));
  t.give(listed(kept.boxes, kept.scores, 4));
}

// Every image is offered every RoI, and those of other images are dropped.
Survivors best_of_rois(const Translation& t) {
  enum { kRois, kProbabilities, kOffsets };
  const Params options = t.options("roi_detections_param");
  const Index classes = t.bottom_shape(kProbabilities).count(1);
  if (classes < 2) refuse("it can find nothing");
  const auto most = options.get<Index>("keep_top_k");

  // Rows of no image make sure that there are `most` scores to choose from.
  const auto rows = [&](int bottom, Index values) {
    return pad(reshape(t.bottom(bottom), {-1, values}), 2, 0, divide_up(most, classes - 1),
               t.builder().scalar(-1));
  };
  const Wire rois = rows(kRois, RoiRow::kValues);
  const Wire offsets = transpose(reshape(rows(kOffsets, 4 * classes), {0, classes, 4}), {1, 0, 2});
  const Wire boxes =
      decoded(t, slice(rois, 1, 1, RoiRow::kValues), slice(offsets, 0, 1, classes), kRoiVariances);
  const Wire scores = slice(transpose(rows(kProbabilities, classes), {1, 0}), 0, 1, classes);
  const Wire is_own =
      op("Equal", {unsqueeze(places_along(boxes, 0), {1, 2}), op("Floor", {pick(rois, 1, 0)})});
  const Wire counts = op("And", {is_own, at_least(least_side(boxes), kLeastDetectionSide)});
  return suppress({where(counts, scores, kDropped), boxes, false, most},
                  options.get<float>("confidence_threshold"), options.get<float>("nms_threshold"),
                  most);
}

void roi_detections(const Translation& t) {
  constexpr int kInput = 4;
  const Survivors kept = best_of_rois(t);
  const Wire rows = detections(kept, kept.groups + 1, RowOrder::kByScore);
  const Wire is_real = at_least(slice(rows, 1, 1, 2), 0);
  Builder& b = t.builder();
  const float x = 1 / static_cast<float>(t.bottom_size(3, kInput));
  const float y = 1 / static_cast<float>(t.bottom_size(2, kInput));
  t.give(as_detection_blob(op("Where", {is_real, rows * b.floats({1, 1, 1, x, y, x, y}), rows})));
  if (t.tops() > 1)
    t.give(op("Where", {is_real, gather(rows, 1, {0, 3, 4, 5, 6}), b.floats({-1, 0, 0, 0, 0})}), 1);
  if (t.tops() > 2) t.give(pick(rows, 1, 1), 2);
}

const RegisterTranslations kRegionBoxes = {{"RegionProposals", region_proposals},
                                           {"ROIDetections", roi_detections}};

}  // namespace
}  // namespace lungo::deploy

// From an anchor-free head to detections.
#include <fmt/core.h>

#include <deque>
#include <numeric>

#include "boxes/detection_rows.hpp"
#include "device/host_access.hpp"
#include "layer/detection_states.hpp"
#include "layers/anchor_free/distances.hpp"
#include "layers/detection/onnx_boxes.hpp"

namespace lungo::anchor_free {
namespace {

// In fractions of the input.
Box decoded(const Levels& boxes, const Cell& at) {
  const Levels::Level& level = boxes.list[at.level];
  return box_of(predicted_distances(boxes, at))
      .shifted(static_cast<float>(at.column) + 0.5F, static_cast<float>(at.row) + 0.5F)
      .scaled(1 / static_cast<float>(level.width), 1 / static_cast<float>(level.height));
}

// Images x cells x 4, of the first `levels` bottoms.
Wire decoded(const Translation& t, int levels) {
  const Levels boxes(std::span(t.declared().inputs).first(levels), "boxes");
  std::vector<float> centres;
  std::vector<float> steps;
  for (Index cell = 0; cell < boxes.cells; ++cell) {
    const Cell at = boxes.cell(cell);
    const float across = 1 / static_cast<float>(boxes.list[at.level].width);
    const float down = 1 / static_cast<float>(boxes.list[at.level].height);
    const float x = (static_cast<float>(at.column) + 0.5F) * across;
    const float y = (static_cast<float>(at.row) + 0.5F) * down;
    centres.insert(centres.end(), {x, y, x, y});
    steps.insert(steps.end(), {-across, -down, across, down});
  }
  Builder& b = t.builder();
  Wire distances = cells_of(t, 0, levels);
  if (const Index bins = boxes.channels / kSides; bins > 1) {
    std::vector<float> whole(bins);
    std::iota(whole.begin(), whole.end(), 0.F);
    distances =
        op("MatMul", {op("Softmax", {reshape(distances, {0, 0, kSides, bins})}), b.floats(whole)});
  }
  return distances * b.floats({boxes.cells, kSides}, steps) +
         b.floats({boxes.cells, kSides}, centres);
}

// In lanes, so that no comparison waits for the one before.
float largest_of(const Channels& logits, Index count) {
  constexpr Index kLanes = 8;
  std::array<float, kLanes> lanes;
  lanes.fill(logits[0]);
  Index c = 0;
  for (; c + kLanes <= count; c += kLanes) {
    for (Index i = 0; i < kLanes; ++i) lanes[i] = std::max(lanes[i], logits[c + i]);
  }
  for (; c < count; ++c) lanes[0] = std::max(lanes[0], logits[c]);
  return std::ranges::max(lanes);
}

class AnchorFreeOutput : public Layer {
 public:
  explicit AnchorFreeOutput(const LayerSpec& spec)
      : levels_(levels_in(spec, 2, 0, "each one's boxes, and then each one's scores")),
        tops_(spec.outputs) {
    const Params params = spec.params.child("anchor_free_output_param");
    classes_ = params.get<Index>("classes");
    threshold_ = params.get<float>("confidence_threshold");
    most_ = params.get<Index>("keep_top_k");
    if (most_ == 0)
      throw Error(params.where("keep_top_k"), "`keep_top_k` is 0", "make it 1 or more");
    if (params.get<bool>("nms")) overlap_ = params.get<float>("nms_threshold");
  }

  void declare(Declaration& d) const override {
    const Levels scores(std::span(d.inputs).last(levels_), "scores");
    scores.require_cells_of(box_levels(std::span(d.inputs).first(levels_)));
    if (scores.channels != classes_) {
      throw Error(fmt::format("it has {} `classes`, and scores for {}", classes_, scores.channels),
                  "make `classes` and the scores' `num_output` the number of classes");
    }
    d.outputs = {{{1, 1, scores.images * most_, DetectionRow::kValues}, true},
                 {{scores.images * most_}, true}};
    d.outputs.resize(tops_);
    for (const Shape& input : d.inputs) d.host_values += input.count();
    for (const Declaration::Output& output : d.outputs) d.host_values += output.shape.count();
    declare_over_levels(d, 0);
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    return std::make_unique<DetectorState>();
  }

  void forward(const Context& c) const override {
    std::deque<HostInput> copies;
    std::vector<Tensor> maps;
    for (const Tensor& input : c.inputs)
      maps.push_back(
          {const_cast<float*>(copies.emplace_back(c.device, input).data()), input.shape});
    const Levels boxes{std::span(maps).first(levels_), c.layout};
    const Levels scores{std::span(maps).last(levels_), c.layout};
    std::vector<std::vector<ScoredBox>> images(boxes.images);
    std::vector<float> best_scores(boxes.images);
    for_each_on_host(c.device, boxes.images, [&](Index image) {
      images[image] = selected(candidates(scores, image, best_scores[image]), boxes, image);
    });

    const std::vector<DetectionRow> rows = detection_rows(images);
    c.shrink_output(0, {1, 1, std::ssize(rows), DetectionRow::kValues});
    write_rows(c.device, rows, c.outputs[0].data);
    std::optional<float>& best = static_cast<DetectorState&>(*c.state).best_score;
    for (const float score : best_scores) best = std::max(best.value_or(0), score);
    if (tops_ == 1) return;
    std::vector<float> cells;
    for (const std::vector<ScoredBox>& found : images) {
      for (const ScoredBox& box : found) cells.push_back(static_cast<float>(box.index));
    }
    cells.resize(rows.size(), -1);
    c.shrink_output(1, {std::ssize(cells)});
    c.device.write(cells, c.outputs[1].data);
  }

  void to_onnx(const Translation& t) const {
    for (int i = 0; i < levels_; ++i) t.bottom_size(2, i);
    const Index cells = Levels(std::span(t.declared().inputs).first(levels_), "boxes").cells;
    const Wire boxes = decoded(t, levels_);
    Wire scores = op("Sigmoid", {transpose(cells_of(t, levels_, levels_), {0, 2, 1})});
    if (overlap_) {
      const Wire classes = cast(unsqueeze(places_along(scores, 1), {1}), deploy::Type::kInt64);
      const Wire best = op("ArgMax", {scores}, {{"axis", 1}});
      scores = where(op("Equal", {classes, best}), scores, deploy::kDropped);
    }
    const deploy::Candidates all{scores, boxes, true, overlap_ ? cells : cells * classes_};
    deploy::Survivors kept = overlap_ ? deploy::suppress(all, threshold_, *overlap_, most_)
                                      : deploy::best_of(all, threshold_, most_);
    kept.boxes = clip(kept.boxes, 0, 1);
    const Wire rows = detections(kept, kept.groups + 1, deploy::RowOrder::kByScore,
                                 cast(kept.items, deploy::Type::kFloat));
    t.give(as_detection_blob(slice(rows, 1, 0, DetectionRow::kValues)));
    if (tops_ > 1) t.give(pick(rows, 1, DetectionRow::kValues), 1);
  }

 private:
  // Without their boxes. Each index is the cell's number in its image.
  std::vector<ScoredBox> candidates(const Levels& scores, Index image, float& best_score) const {
    constexpr Index kMostForNms = 30'000;
    const Index most = overlap_ ? kMostForNms : most_;
    std::vector<ScoredBox> found;
    for (int cell = 0; cell < scores.cells; ++cell) {
      const Channels logits = scores[scores.cell(image * scores.cells + cell)];
      const float largest = largest_of(logits, classes_);
      const float highest = sigmoid(largest);
      best_score = std::max(best_score, highest);
      if (!(highest > threshold_)) continue;
      int best = 0;
      while (logits[best] != largest) ++best;
      for (int c = overlap_ ? best : 0; c < (overlap_ ? best + 1 : classes_); ++c) {
        if (const float score = sigmoid(logits[c]); score > threshold_)
          found.push_back({score, c + 1, cell});
      }
      if (std::ssize(found) > 2 * kMostForNms) keep_highest(found, most);
    }
    keep_highest(found, most);
    return found;
  }

  std::vector<ScoredBox> selected(std::vector<ScoredBox> found, const Levels& boxes,
                                  Index image) const {
    for (ScoredBox& each : found)
      each.box = decoded(boxes, boxes.cell(image * boxes.cells + each.index));
    if (overlap_) found = suppress(std::move(found), {.threshold = *overlap_, .most_kept = most_});
    keep_highest(found, most_);
    for (ScoredBox& each : found) each.box = each.box.clipped();
    return found;
  }

  int levels_;
  int tops_;
  Index classes_;
  float threshold_;
  Index most_;
  std::optional<float> overlap_;  // Without it, there is no NMS.
};

void anchor_free_output_cases(Cases& c) {
  const Draw fine = separated({2, 3, 2, 4});
  const Draw coarse = separated({2, 3, 1, 2});
  c.add("nms", "classes: 3 keep_top_k: 6 nms_threshold: 0.5",
        {normal({2, 12, 2, 4}), normal({2, 12, 1, 2}), fine, coarse}, 2);
  c.add("one_to_one", "classes: 3 keep_top_k: 9 nms: false confidence_threshold: 0.6",
        {positive({2, 4, 2, 4}), positive({2, 4, 1, 2}), fine, coarse});
}

const RegisterLayer<AnchorFreeOutput> kAnchorFreeOutput(
    {.name = "AnchorFreeOutput",
     .summary = "An anchor-free head's detections, from each level's boxes and then each level's "
                "scores: rows of image, class, score and box. A second top has each one's cell.",
     .inputs = {2, Arity::kAny},
     .outputs = {1, 2},
     .options = {"anchor_free_output_param"},
     .schema = R"(
  optional uint32 classes = 1;  // How many, without a background. Their labels start at 1.
  optional float confidence_threshold = 2 [default = 0.001];  // A score must be above it.
  optional uint32 keep_top_k = 3 [default = 300];  // The most detections for each image.
  // With NMS, a cell offers its best class. Without, as for a one-to-one head, it offers all.
  optional bool nms = 4 [default = true];
  optional float nms_threshold = 5 [default = 0.7];  // The IoU above which NMS drops a box.)",
     .has_gradient = false,
     .cases = anchor_free_output_cases});

}  // namespace
}  // namespace lungo::anchor_free

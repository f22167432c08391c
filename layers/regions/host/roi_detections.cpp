// The second stage's detections.
#include "boxes/detections.hpp"
#include "boxes/nms.hpp"
#include "layer/detection_states.hpp"
#include "layers/regions/filled_top.hpp"
#include "layers/regions/region_coding.hpp"

namespace lungo {
namespace {

enum DetectionsBottom { kRois, kProbabilities, kOffsets, kInfo, kInput };

// The bottoms, on the host.
struct Predictions {
  explicit Predictions(const Context& c)
      : rois(c.device, c.inputs[kRois]),
        probabilities(c.device, c.inputs[kProbabilities]),
        offsets(c.device, c.inputs[kOffsets]),
        info(c.device, c.inputs[kInfo]),
        classes(c.inputs[kProbabilities].shape.count(1)) {}

  HostInput rois;
  HostInput probabilities;
  HostInput offsets;
  HostInput info;
  Index classes;
};

struct ImageFindings {
  std::vector<ScoredBox> boxes;
  float best_score = -INFINITY;
};

class RoiDetections : public Layer {
 public:
  explicit RoiDetections(const LayerSpec& spec) : tops_(spec.outputs) {
    const Params params = spec.params.child("roi_detections_param");
    threshold_ = ratio_in(params, "confidence_threshold");
    nms_ = {.threshold = ratio_in(params, "nms_threshold"),
            .most_kept = positive_count(params, "keep_top_k")};
  }

  void declare(Declaration& d) const override {
    const Index rois = row_count(d, kRois, RoiRow::kValues, "RoIs");
    const Index images = images_at(d, kInput)[0];
    const Index scores = Shape{rois, d.inputs[kProbabilities].count(1)}.count();
    require_count(d, kProbabilities, scores, "a row of probabilities for each RoI");
    require_count(d, kOffsets, 4 * scores, "4 offsets for each class of each RoI");
    require_count(d, kInfo, images * InfoRow::kValues, "each image's height, width and scale");
    const Index most = Shape{images, nms_.most_kept}.count();
    for (const Shape& shape :
         {Shape{1, 1, most, DetectionRow::kValues}, Shape{most, RoiRow::kValues}, Shape{most}}) {
      if (std::ssize(d.outputs) < tops_) d.outputs.push_back({shape, true});
    }
    declare_host_work(d, {kRois, kProbabilities, kOffsets, kInfo});
    d.samples_apart = true;
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    return std::make_unique<DetectorState>();
  }

  void forward(const Context& c) const override {
    const Predictions predictions(c);
    const Shape& input = c.inputs[kInput].shape;
    std::vector<ImageFindings> findings(input[0]);
    for_each_on_host(c.device, input[0],
                     [&](Index image) { findings[image] = find(predictions, image); });

    auto& state = static_cast<DetectorState&>(*c.state);
    std::vector<DetectionRow> rows;
    std::vector<RoiRow> rois;
    std::vector<float> labels;
    for (Index image = 0; image < input[0]; ++image) {
      if (findings[image].best_score > state.best_score.value_or(-INFINITY))
        state.best_score = findings[image].best_score;
      for (const ScoredBox& one : findings[image].boxes) {
        rois.push_back({static_cast<float>(image), one.box});
        labels.push_back(static_cast<float>(one.label));
        rows.push_back(
            {rois.back().image, labels.back(), one.score,
             one.box.scaled(1 / static_cast<float>(input[3]), 1 / static_cast<float>(input[2]))});
      }
    }
    if (rows.empty()) {
      for (Index image = 0; image < input[0]; ++image) rows.push_back({static_cast<float>(image)});
      rois.resize(rows.size());
      labels.resize(rows.size(), -1);
    }
    c.shrink_output(0, {1, 1, std::ssize(rows), DetectionRow::kValues});
    write_rows(c.device, rows, c.outputs[0].data);
    fill_top(c, 1, rois);
    fill_top(c, 2, labels);
  }

  void to_onnx(const Translation& t) const {
    const deploy::Survivors kept = best_of_rois(t);
    const Wire rows = detections(kept, kept.groups + 1, deploy::RowOrder::kByScore);
    const Wire is_real = at_least(slice(rows, 1, 1, 2), 0);
    Builder& b = t.builder();
    const float x = 1 / static_cast<float>(t.bottom_size(3, kInput));
    const float y = 1 / static_cast<float>(t.bottom_size(2, kInput));
    t.give(as_detection_blob(op("Where", {is_real, rows * b.floats({1, 1, 1, x, y, x, y}), rows})));
    if (t.tops() > 1)
      t.give(op("Where", {is_real, gather(rows, 1, {0, 3, 4, 5, 6}), b.floats({-1, 0, 0, 0, 0})}),
             1);
    if (t.tops() > 2) t.give(pick(rows, 1, 1), 2);
  }

 private:
  // Every image is offered every RoI, and those of other images are dropped.
  deploy::Survivors best_of_rois(const Translation& t) const {
    const Index classes = t.bottom_shape(kProbabilities).count(1);
    if (classes < 2) t.refuse("it can find nothing");
    const Index most = nms_.most_kept;

    // Rows of no image make sure that there are `most` scores to choose from.
    const auto rows = [&](int bottom, Index values) {
      return pad(reshape(t.bottom(bottom), {-1, values}), 2, 0, divide_up(most, classes - 1),
                 t.builder().scalar(-1));
    };
    const Wire rois = rows(kRois, RoiRow::kValues);
    const Wire offsets =
        transpose(reshape(rows(kOffsets, 4 * classes), {0, classes, 4}), {1, 0, 2});
    const Wire boxes = decode_regions(slice(rois, 1, 1, RoiRow::kValues), kRoiVariances,
                                      slice(offsets, 0, 1, classes), t.bottom(kInfo));
    const Wire scores = slice(transpose(rows(kProbabilities, classes), {1, 0}), 0, 1, classes);
    const Wire is_own =
        op("Equal", {unsqueeze(places_along(boxes, 0), {1, 2}), op("Floor", {pick(rois, 1, 0)})});
    const Wire counts = op("And", {is_own, at_least(least_side(boxes), kLeastDetectionSide)});
    return deploy::suppress({where(counts, scores, deploy::kDropped), boxes, false, most},
                            threshold_, nms_.threshold, most);
  }

  ImageFindings find(const Predictions& predictions, Index image) const {
    const std::span<const RoiRow> rois = predictions.rois.rows<RoiRow>();
    const InfoRow& size = predictions.info.rows<InfoRow>()[image];
    ImageFindings found;
    for (int roi = 0; roi < std::ssize(rois); ++roi) {
      if (!rois[roi].is_of(image)) continue;
      for (int label = 1; label < predictions.classes; ++label) {
        const Index i = roi * predictions.classes + label;
        const float score = predictions.probabilities.values()[i];
        found.best_score = std::max(found.best_score, score);
        if (!(score > threshold_)) continue;
        const Box box =
            decode_region(rois[roi].box, kRoiVariances, predictions.offsets.data() + 4 * i)
                .clipped(size.width, size.height);
        if (has_sides_of(box, kLeastDetectionSide)) found.boxes.push_back({score, label, roi, box});
      }
    }
    found.boxes = suppress(std::move(found.boxes), nms_);
    keep_highest(found.boxes, nms_.most_kept);
    return found;
  }

  int tops_;
  float threshold_ = 0;
  Nms nms_;
};

const RegisterLayer<RoiDetections> kRoiDetections(
    {.name = "ROIDetections",
     .summary = "From RoIs, probabilities, offsets, `im_info` and the net's input: rows as "
                "DetectionOutput's, and then the same as RoIs and labels.",
     .inputs = {5},
     .outputs = {1, 3},
     .options = {"roi_detections_param"},
     .schema = R"(
  optional float confidence_threshold = 1 [default = 0.05];  // A score must be above it.
  optional uint32 keep_top_k = 2 [default = 100];  // The most detections for each image.
  optional float nms_threshold = 3 [default = 0.5];  // The IoU above which NMS drops a box.)",
     .wire_number = 7038,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("limited", "keep_top_k: 4",
             {some_rois(), separated({40, 3}), normal({40, 12}), labels({4, 3}, 9),
              normal({4, 1, 3, 3})},
             3);
     }});

}  // namespace
}  // namespace lungo

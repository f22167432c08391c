#include <cmath>
#include <map>

#include "boxes/average_precision.hpp"
#include "boxes/evaluation_row.hpp"
#include "layer/detection_states.hpp"
#include "layers/detection/ground_truth_rows.hpp"
#include "layers/detection/heads.hpp"
#include "layers/detection/image_sizes.hpp"

namespace lungo {
namespace {

struct Judge : JudgeState {
  // VOC's corners are pixels that belong to the box.
  Box measured(float image, const Box& box) const {
    if (!sizes) return box;
    const Box pixels = sizes->in_pixels((first + static_cast<Index>(image)) % sizes->size(), box);
    return {pixels.xmin, pixels.ymin, pixels.xmax + 1, pixels.ymax + 1};
  }

  std::optional<ImageSizes> sizes;
};

// Of one class in one image.
struct Group {
  std::vector<DetectionRow> detections;
  std::vector<LabelledBox> objects;
};

void add_verdicts(Group& group, const Judge& judge, std::vector<EvaluationRow>& rows) {
  if (!group.objects.empty()) {
    std::stable_sort(
        group.detections.begin(), group.detections.end(),
        [](const DetectionRow& a, const DetectionRow& b) { return a.score > b.score; });
  }
  std::vector<Box> boxes;
  boxes.reserve(group.detections.size());
  for (const DetectionRow& one : group.detections)
    boxes.push_back(judge.measured(one.image, one.box));
  const std::vector<Verdict> verdicts =
      judge_detections(boxes, group.objects, judge.overlap_threshold);
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const DetectionRow& one = group.detections[i];
    rows.push_back({one.image, one.label, one.score, verdicts[i] == Verdict::kRight ? 1.F : 0.F,
                    verdicts[i] == Verdict::kWrong ? 1.F : 0.F});
  }
}

class DetectionEvaluate : public Layer {
 public:
  explicit DetectionEvaluate(const LayerSpec& spec)
      : params_(spec.params.child("detection_evaluate_param")),
        range_{class_count_in(params_), params_.get<Index>("background_label_id")},
        counts_difficult_(params_.get<bool>("evaluate_difficult_gt")) {
    const auto threshold = params_.get<float>("overlap_threshold");
    if (!(threshold > 0 && threshold <= 1)) {
      throw Error(params_.where("overlap_threshold"),
                  "its `overlap_threshold` must be above 0, and at most 1", "VOC's is 0.5");
    }
  }

  void declare(Declaration& d) const override {
    require_rows(d.inputs[0], 0, DetectionRow::kValues, "detections");
    require_rows(d.inputs[1], 1, GroundTruthRow::kValues, "labelled boxes");
    const Index rows = foreground_classes() + d.inputs[0].count() / DetectionRow::kValues;
    d.outputs.push_back({{1, 1, rows, EvaluationRow::kValues}, true});
    d.inputs_without_gradient = {0, 1};
    d.host_values = d.inputs[0].count() + d.inputs[1].count() + d.outputs[0].shape.count();
    d.samples_apart = true;
  }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    auto judge = std::make_unique<Judge>();
    judge->overlap_threshold = params_.get<float>("overlap_threshold");
    judge->counts_difficult = counts_difficult_;
    judge->classes = foreground_classes();
    if (!params_.get<std::string>("name_size_file").empty()) judge->sizes.emplace(params_);
    return judge;
  }

  void forward(const Context& c) const override {
    auto& judge = static_cast<Judge&>(*c.state);
    const HostInput detections(c.device, c.inputs[0]);
    const HostInput ground_truths(c.device, c.inputs[1]);
    check_truths(ground_truths.rows<GroundTruthRow>(), 1, range_);

    float last_image = 0;
    const auto is_fresh = [&](float image) {
      if (!(image >= 0 && image < static_cast<float>(std::min<Index>(judge.fresh, 1 << 24))))
        return false;
      last_image = std::max(last_image, image);
      return true;
    };
    std::map<std::pair<float, float>, Group> groups;
    std::vector<float> objects(range_.classes);
    for (const GroundTruthRow& row : ground_truths.rows<GroundTruthRow>()) {
      if (!is_fresh(row.image)) continue;
      const LabelledBox object{judge.measured(row.image, row.box), kind_of(row)};
      groups[{row.image, row.label}].objects.push_back(object);
      if (object.kind == LabelledBox::Kind::kCounted) ++objects[static_cast<Index>(row.label)];
    }
    for (const DetectionRow& row : detections.rows<DetectionRow>()) {
      if (!is_fresh(row.image) || row.is_placeholder() || std::isnan(row.score)) continue;
      if (!(row.label < static_cast<float>(range_.classes))) {
        throw Error(params_.where("num_classes"), "a detection's class is beyond its `num_classes`",
                    "give it the `num_classes` of the layer that detects");
      }
      groups[{row.image, row.label}].detections.push_back(row);
    }

    std::vector<EvaluationRow> rows;
    for (Index label = 0; label < range_.classes; ++label) {
      if (label != range_.background)
        rows.push_back({-1, static_cast<float>(label), objects[label]});
    }
    for (auto& entry : groups) add_verdicts(entry.second, judge, rows);
    c.shrink_output(0, {1, 1, std::ssize(rows), EvaluationRow::kValues});
    write_rows(c.device, rows, c.outputs[0].data);
    judge.first += static_cast<Index>(last_image) + 1;
  }

 private:
  Index foreground_classes() const {
    return range_.classes - (range_.background < range_.classes ? 1 : 0);
  }

  LabelledBox::Kind kind_of(const GroundTruthRow& row) const {
    if (row.difficult == GroundTruthRow::kCrowd) return LabelledBox::Kind::kCrowd;
    return counts_difficult_ || row.difficult == 0 ? LabelledBox::Kind::kCounted
                                                   : LabelledBox::Kind::kIgnored;
  }

  Params params_;
  LabelRange range_;
  bool counts_difficult_;
};

const RegisterLayer<DetectionEvaluate> kDetectionEvaluate(
    {.name = "DetectionEvaluate",
     .summary = "Judges detections by labelled boxes. A test reports its top as the mean average "
                "precision.",
     .inputs = {2},
     .options = {"detection_evaluate_param"},
     .schema = R"(
  optional uint32 num_classes = 1;  // With the background.
  optional uint32 background_label_id = 2 [default = 0];  // The class that is not scored.
  optional float overlap_threshold = 3 [default = 0.5];  // The IoU that makes a detection right.
  optional bool evaluate_difficult_gt = 4 [default = true];  // Difficult objects count too.
  optional string name_size_file = 5;  // The images' sizes, to measure IoU in pixels as VOC does.
  optional ResizeParameter resize_param = 6;  // How the images were resized, to undo it.)",
     .has_gradient = false,
     .role = LayerRole::kVocEvaluator,
     .cases = [](Cases& c) {
       c.add("two_classes", "num_classes: 3 background_label_id: 2",
             {labels({1, 1, 200, 7}, 2), labels({1, 1, 96, 8}, 2)});
     }});

}  // namespace
}  // namespace lungo

// AnchorTargets and ROITargets: what each of the two stages should predict.
#include "layers/detection/ground_truth_rows.hpp"
#include "layers/regions/filled_top.hpp"
#include "layers/regions/region_coding.hpp"
#include "layers/regions/sampling.hpp"

namespace lungo {
namespace {

enum TargetBottom { kCandidates, kLabels, kNetInput };

// Returns the number of images.
Index check_labels_and_input(const Declaration& d) {
  require_rows(d.inputs[kLabels], kLabels, GroundTruthRow::kValues, "labelled boxes");
  return images_at(d, kNetInput)[0];
}

class AnchorTargets : public Layer {
 public:
  explicit AnchorTargets(const LayerSpec& spec)
      : sampler_(spec.params.child("anchor_targets_param"), true) {}

  void declare(Declaration& d) const override {
    const Index anchors = row_count(d, kCandidates, AnchorRow::kValues, "anchors");
    const Index images = check_labels_and_input(d);
    d.output({images, anchors});
    d.output({images, anchors, 4});
    declare_host_work(d, {kCandidates, kLabels});
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const HostInput rows(c.device, c.inputs[kCandidates]);
    const HostInput ground_truths(c.device, c.inputs[kLabels]);
    BoxList anchors;
    anchors.reserve(std::ssize(rows.rows<AnchorRow>()));
    for (const AnchorRow& anchor : rows.rows<AnchorRow>()) anchors.push_back(anchor.box);

    const HostOutput labels(c.device, c.outputs[0]);
    const HostOutput offsets(c.device, c.outputs[1]);
    std::ranges::fill(labels.values(), -1.0F);
    std::ranges::fill(offsets.values(), 0.0F);
    const Shape& input = c.inputs[kNetInput].shape;
    for_each_on_host(c.device, input[0], [&](Index image) {
      const ImageObjects objects(ground_truths.rows<GroundTruthRow>(), image, input);
      for (const RegionSample& sample :
           sampler_.draw(anchors, objects, c.random.fork(c.first_sample + image))) {
        const Index i = image * anchors.size() + sample.candidate;
        labels.values()[i] = sample.object == kUnmatched ? 0 : 1;
        if (sample.object == kUnmatched) continue;
        std::ranges::copy(encode_box(BoxCode::kCentreSize, anchors[sample.candidate],
                                     kAnchorVariances, objects.boxes[sample.object]),
                          &offsets.values()[4 * i]);
      }
    });
    labels.send();
    offsets.send();
  }

 private:
  RegionSampler sampler_;
};

// The tops of ROITargets.
struct SampledRois {
  void add_background(const RoiRow& roi) {
    rois.push_back(roi);
    labels.push_back(0);
    offsets.emplace_back();
  }

  void add_object(const RoiRow& roi, const Box& box, float label, Index row) {
    rois.push_back(roi);
    labels.push_back(label);
    offsets.push_back(encode_box(BoxCode::kCentreSize, roi.box, kRoiVariances, box));
    positive_rois.push_back(roi);
    positive_labels.push_back(label);
    positive_objects.push_back(static_cast<float>(row));
  }

  std::vector<RoiRow> rois;
  std::vector<float> labels;
  std::vector<Offsets> offsets;
  std::vector<RoiRow> positive_rois;
  std::vector<float> positive_labels;
  std::vector<float> positive_objects;
};

class RoiTargets : public Layer {
 public:
  explicit RoiTargets(const LayerSpec& spec)
      : sampler_(spec.params.child("roi_targets_param"), false),
        classes_(positive_count(spec.params.child("roi_targets_param"), "num_classes")),
        tops_(spec.outputs) {}

  void declare(Declaration& d) const override {
    row_count(d, kCandidates, RoiRow::kValues, "RoIs");
    const Index images = check_labels_and_input(d);
    const Index all = Shape{images, sampler_.most_samples()}.count();
    const Index positives = images * sampler_.most_positives();
    for (const Shape& shape :
         {Shape{all, RoiRow::kValues}, Shape{all}, Shape{all, 4}, Shape{positives, RoiRow::kValues},
          Shape{positives}, Shape{positives}}) {
      if (std::ssize(d.outputs) < tops_) d.outputs.push_back({shape, true});
    }
    declare_host_work(d, {kCandidates, kLabels});
    d.samples_apart = true;
  }

  void forward(const Context& c) const override {
    const HostInput proposals(c.device, c.inputs[kCandidates]);
    const HostInput labels(c.device, c.inputs[kLabels]);
    const std::span<const GroundTruthRow> ground_truths = labels.rows<GroundTruthRow>();
    check_truths(ground_truths, kLabels, {.classes = classes_, .background = -1});

    SampledRois sampled;
    const Shape& input = c.inputs[kNetInput].shape;
    for (Index image = 0; image < input[0]; ++image) {
      const ImageObjects objects(ground_truths, image, input);
      BoxList candidates;
      for (const RoiRow& roi : proposals.rows<RoiRow>()) {
        if (roi.is_of(image)) candidates.push_back(roi.box);
      }
      // So the heads have objects to learn from before any proposal is good.
      for (const Box& box : objects.boxes) candidates.push_back(box);

      for (const RegionSample& sample :
           sampler_.draw(candidates, objects, c.random.fork(c.first_sample + image))) {
        const RoiRow roi{static_cast<float>(image), candidates[sample.candidate]};
        if (sample.object == kUnmatched) {
          sampled.add_background(roi);
        } else {
          const Index row = objects.rows[sample.object];
          sampled.add_object(roi, objects.boxes[sample.object], ground_truths[row].label, row);
        }
      }
    }
    fill_top(c, 0, sampled.rois);
    fill_top(c, 1, sampled.labels);
    fill_top(c, 2, sampled.offsets);
    fill_top(c, 3, sampled.positive_rois);
    fill_top(c, 4, sampled.positive_labels);
    fill_top(c, 5, sampled.positive_objects);
  }

 private:
  RegionSampler sampler_;
  Index classes_;
  int tops_;
};

// One row in 32 is an object of class 1 that fills one of the first two images.
Draw some_truths() {
  return labels({1, 1, 200, 8}, 2);
}

const RegisterLayer<AnchorTargets> kAnchorTargets(
    {.name = "AnchorTargets",
     .summary =
         "From anchors, labelled boxes and the net's input: a label of 1, 0 or, if it is not "
         "sampled, -1 for each anchor, and its offsets.",
     .inputs = {3},
     .outputs = {2},
     .options = {"anchor_targets_param"},
     .schema = R"(
  optional uint32 samples = 1 [default = 256];  // Anchors to train on in each image.
  optional float positive_fraction = 2 [default = 0.5];  // At most this share are objects.
  optional float positive_overlap = 3 [default = 0.7];  // An IoU from this up is an object.
  optional float negative_overlap = 4 [default = 0.3];  // An IoU below this is background.)",
     .wire_number = 7031,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("sampled", "samples: 6", {some_rois(), some_truths(), normal({4, 1, 3, 3})}, 2);
     }});

const RegisterLayer<RoiTargets> kRoiTargets(
    {.name = "ROITargets",
     .summary =
         "From proposals, labelled boxes and the net's input: sampled RoIs with their labels "
         "and offsets, and then the positive ones with their labels and objects.",
     .inputs = {3},
     .outputs = {3, 6},
     .options = {"roi_targets_param"},
     .schema = R"(
  optional uint32 samples = 1 [default = 512];  // RoIs to train on in each image.
  optional float positive_fraction = 2 [default = 0.25];  // At most this share are objects.
  optional float positive_overlap = 3 [default = 0.5];  // An IoU from this up is an object.
  optional float negative_overlap = 4 [default = 0.5];  // An IoU below this is background.
  optional uint32 num_classes = 5;  // With the background, which is class 0.)",
     .wire_number = 7040,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("sampled", "num_classes: 2 samples: 8",
             {some_rois(), some_truths(), normal({4, 1, 3, 3})}, 6);
     }});

}  // namespace
}  // namespace lungo

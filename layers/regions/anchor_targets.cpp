// What the first stage should predict for each anchor.
#include "layers/regions/region_coding.hpp"
#include "layers/regions/sampling.hpp"

namespace lungo {
namespace {

struct AnchorBatch {
  RegionSampler sampler;
  RegionObjects objects;
  const AnchorRow* anchors;
  Index count;
  Offsets variances;
  float* best_overlaps;  // For each row of the labels.
  int* roles;            // These three are for each anchor of each image.
  float* labels;
  Offsets* offsets;
};

LUNGO_KERNEL void find_best_overlap(const Block& block, Index row, const AnchorBatch& batch) {
  const Box object = batch.objects.box(row);
  float best = 0;
  for (const Index i : block.share(batch.count))
    best = std::max(best, iou(batch.anchors[i].box, object));
  best = block.reduce(best, [](float a, float b) { return std::max(a, b); });
  if (block.leads()) batch.best_overlaps[row] = best;
}

LUNGO_KERNEL void cast_anchor(Index image, Index anchor, const AnchorBatch& batch) {
  const Index i = image * batch.count + anchor;
  batch.roles[i] =
      batch.sampler.role_of(batch.anchors[anchor].box, image, batch.objects, batch.best_overlaps);
  batch.labels[i] = -1;
  batch.offsets[i] = {};
}

LUNGO_KERNEL void draw_anchors(const Block& block, Index image, const AnchorBatch& batch,
                               Random random, Index first_sample) {
  const Index first = image * batch.count;
  const RegionSampler::Sample sample = batch.sampler.draw(block, batch.roles + first, batch.count,
                                                          random.fork(first_sample + image));
  for (const Index i : block.share(batch.count)) {
    if (sample.has_negative(i)) batch.labels[first + i] = 0;
    if (!sample.has_positive(i)) continue;
    batch.labels[first + i] = 1;
    batch.offsets[first + i] = encode_box(BoxCode::kCentreSize, batch.anchors[i].box,
                                          batch.variances, batch.objects.box(sample.roles[i]));
  }
}

class AnchorTargets : public Layer {
 public:
  explicit AnchorTargets(const LayerSpec& spec)
      : sampler_(spec.params.child("anchor_targets_param")) {}

  void declare(Declaration& d) const override {
    const Index anchors = row_count(d, kCandidateRows, AnchorRow::kValues, "anchors");
    const Index images = check_labels_and_input(d);
    d.output({images, anchors});
    d.output({images, anchors, 4});
    declare_no_gradients(d);
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.forward_scratch = {r.inputs[kLabelRows].count() / GroundTruthRow::kValues,
                         floats_of<int>(r.outputs[0].count())};
  }

  void forward(const Context& c) const override {
    const Shape& input = c.inputs[kNetInput].shape;
    const AnchorBatch batch{sampler_,
                            {c.inputs[kLabelRows], input},
                            items_in<AnchorRow>(c.inputs[kCandidateRows]),
                            c.outputs[0].shape[1],
                            kAnchorVariances,
                            c.scratch[0].data,
                            items_in<int>(c.scratch[1]),
                            c.outputs[0].data,
                            items_in<Offsets>(c.outputs[1])};
    parallel_for<find_best_overlap>(c.device, Blocks{batch.objects.count}, batch);
    parallel_for<cast_anchor>(c.device, Grid{input[0], batch.count}, batch);
    parallel_for<draw_anchors>(c.device, Blocks{input[0]}, batch, c.random, c.first_sample);
  }

 private:
  RegionSampler sampler_;
};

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

}  // namespace
}  // namespace lungo

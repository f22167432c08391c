// Draws the RoIs that the second stage trains on, with what it should predict for each.
#include "layers/regions/packed_rows.hpp"
#include "layers/regions/region_coding.hpp"
#include "layers/regions/sampling.hpp"

namespace lungo {
namespace {

struct DrawnRoi {
  Box box;
  int role = kLeftOut;
};

struct RoiBatch {
  constexpr Index most_candidates() const { return proposal_count + objects.count; }

  RegionSampler sampler;
  RegionObjects objects;
  const RoiRow* proposals;
  Index proposal_count;
  Box* candidates;  // These two have room for all, for each image.
  int* roles;
  DrawnRoi* drawn;  // For each image, with the positives first.
  PackedRows all;
  PackedRows positives;
};

LUNGO_KERNEL void draw_rois(const Block& block, Index image, const RoiBatch& batch, Random random,
                            Index first_sample) {
  Box* candidates = batch.candidates + image * batch.most_candidates();
  int* roles = batch.roles + image * batch.most_candidates();
  const RegionObjects& objects = batch.objects;
  // The objects follow the proposals, so the heads can learn before any proposal is good.
  const Index count = block.compact(
      batch.most_candidates(),
      [&](Index i) {
        const Index row = i - batch.proposal_count;
        return row < 0 ? batch.proposals[i].is_of(image)
                       : objects.is_of(row, image) && !objects.is_crowd(row);
      },
      [&](Index i, Index place) {
        const Index row = i - batch.proposal_count;
        candidates[place] = row < 0 ? batch.proposals[i].box : objects.box(row);
      });
  for (const Index i : block.share(count))
    roles[i] = batch.sampler.role_of(candidates[i], image, objects, nullptr);

  const RegionSampler::Sample sample =
      batch.sampler.draw(block, roles, count, random.fork(first_sample + image));
  DrawnRoi* next = batch.drawn + image * batch.all.room;
  const auto put = [&](Index i, Index place) { next[place] = {candidates[i], roles[i]}; };
  const Index positives = block.compact(
      count, [&](Index i) { return sample.has_positive(i); }, put);
  next += positives;
  const Index negatives = block.compact(
      count, [&](Index i) { return sample.has_negative(i); }, put);
  if (!block.leads()) return;
  batch.all.counts[image] = static_cast<float>(positives + negatives);
  batch.positives.counts[image] = static_cast<float>(positives);
}

// Any may be null.
struct RoiTops {
  RoiRow* rois = nullptr;
  float* labels = nullptr;
  Offsets* offsets = nullptr;
  float* objects = nullptr;
};

LUNGO_KERNEL void write_roi(Index image, Index i, const RoiBatch& batch, const PackedRows& rows,
                            const Offsets& variances, const RoiTops& tops) {
  const Index row = rows.place_of(image, i);
  const DrawnRoi roi = rows.has(image, i) ? batch.drawn[image * batch.all.room + i] : DrawnRoi{};
  const bool is_object = roi.role >= 0;
  tops.rois[row] = roi.role == kLeftOut ? RoiRow{} : RoiRow{static_cast<float>(image), roi.box};
  if (tops.labels != nullptr) {
    tops.labels[row] =
        is_object ? batch.objects.rows[roi.role].label : (roi.role == kBackground ? 0.F : -1.F);
  }
  if (tops.offsets != nullptr) {
    tops.offsets[row] = is_object ? encode_box(BoxCode::kCentreSize, roi.box, variances,
                                               batch.objects.box(roi.role))
                                  : Offsets{};
  }
  if (tops.objects != nullptr) tops.objects[row] = static_cast<float>(is_object ? roi.role : -1);
}

class RoiTargets : public Layer {
 public:
  explicit RoiTargets(const LayerSpec& spec)
      : sampler_(spec.params.child("roi_targets_param")),
        classes_(positive_count(spec.params.child("roi_targets_param"), "num_classes")),
        may_pad_(spec.params.child("roi_targets_param").get<bool>("may_pad")),
        tops_(spec.outputs) {}

  void declare(Declaration& d) const override {
    row_count(d, kCandidateRows, RoiRow::kValues, "RoIs");
    const Index images = check_labels_and_input(d);
    const Index all = Shape{images, sampler_.most_samples()}.count();
    const Index positives = images * sampler_.most_positives();
    for (const Shape& shape :
         {Shape{all, RoiRow::kValues}, Shape{all}, Shape{all, 4}, Shape{positives, RoiRow::kValues},
          Shape{positives}, Shape{positives}}) {
      if (std::ssize(d.outputs) < tops_) d.outputs.push_back({shape, true});
    }
    d.labels = {.input = kLabelRows,
                .classes = classes_ - 1,
                .of_objects = true,
                .remedy = kNumberClassesRemedy};
    d.host_values = may_pad_ ? 0 : 2 * images;
    declare_no_gradients(d);
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    const Index images = r.inputs[kNetInput][0];
    const Index candidates = images * (r.inputs[kCandidateRows].count() / RoiRow::kValues +
                                       r.inputs[kLabelRows].count() / GroundTruthRow::kValues);
    r.forward_scratch = {floats_of<Box>(candidates), floats_of<int>(candidates),
                         floats_of<DrawnRoi>(images * sampler_.most_samples()), images, images};
  }

  void forward(const Context& c) const override {
    const Shape& input = c.inputs[kNetInput].shape;
    const RoiBatch batch{sampler_,
                         {c.inputs[kLabelRows], input},
                         items_in<RoiRow>(c.inputs[kCandidateRows]),
                         c.inputs[kCandidateRows].count() / RoiRow::kValues,
                         items_in<Box>(c.scratch[0]),
                         items_in<int>(c.scratch[1]),
                         items_in<DrawnRoi>(c.scratch[2]),
                         {c.scratch[3].data, input[0], sampler_.most_samples()},
                         {c.scratch[4].data, input[0], sampler_.most_positives()}};
    parallel_for<draw_rois>(c.device, Blocks{input[0]}, batch, c.random, c.first_sample);

    const auto top = [&](int i) { return i < tops_ ? c.outputs[i] : Tensor(); };
    const auto write = [&](const PackedRows& rows, int first, const RoiTops& tops) {
      if (tops.rois == nullptr) return;
      parallel_for<write_roi>(c.device, Grid{rows.images, rows.room}, batch, rows, kRoiVariances,
                              tops);
      rows.trim(c, first, std::min(first + 3, tops_), may_pad_);
    };
    write(batch.all, 0, {items_in<RoiRow>(top(0)), top(1).data, items_in<Offsets>(top(2))});
    write(batch.positives, 3, {items_in<RoiRow>(top(3)), top(4).data, nullptr, top(5).data});
  }

 private:
  RegionSampler sampler_;
  Index classes_;
  bool may_pad_;
  int tops_;
};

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
  optional uint32 num_classes = 5;  // With the background, which is class 0.
  // Spares a GPU the wait for the number of RoIs. There it then fills its tops up with RoIs of no
  // image, whose label and object are -1, so the losses need `ignore_label: -1`.
  optional bool may_pad = 6 [default = false];)",
     .wire_number = 7040,
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("sampled", "num_classes: 2 samples: 8",
             {some_rois(), some_truths(), normal({4, 1, 3, 3})}, 6);
     }});

}  // namespace
}  // namespace lungo

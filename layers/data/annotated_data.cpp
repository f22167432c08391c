#include "data/feeds/annotated_feed.hpp"

namespace lungo {
namespace {

FeedSpec annotated_source(const LayerSpec& spec) {
  const Params data = spec.params.child("data_param");
  const bool shuffle = data.get<bool>("shuffle");
  return {.dataset = std::make_shared<const AnnotatedDataset>(annotated_source_of(spec)),
          .batch_size = batch_size_in(data),
          .shuffle = shuffle,
          .prefetch = data.get<Index>("prefetch"),
          // A shuffled order starts anywhere already, and a skip would cut across its groups.
          .most_skip = shuffle ? 0 : data.get<Index>("rand_skip")};
}

class AnnotatedData : public SourceLayer {
 public:
  explicit AnnotatedData(const LayerSpec& spec)
      : SourceLayer(annotated_source(spec), spec.outputs), tops_(spec.outputs) {}

  void declare(Declaration& d) const override {
    d.outputs = AnnotatedFeed::declare(source());
    d.outputs.resize(tops_);
    d.samples_apart = true;
    d.source = this;
  }

  std::unique_ptr<State> make_state(Device& device, const Seeds& seeds) const override {
    return std::make_unique<AnnotatedFeed>(source(), backend(device), seeds);
  }

 private:
  std::unique_ptr<SourceLayer> copy() const override {
    return std::make_unique<AnnotatedData>(*this);
  }

  int tops_;
};

const RegisterLayer<AnnotatedData> kAnnotatedData(
    {.name = "AnnotatedData",
     .summary = "Augmented images from an LMDB with boxes. Further tops are the boxes, each "
                "image's height, width and scale, and the objects' masks.",
     .inputs = {0},
     .outputs = {1, 4},
     .options = {"annotated_data_param", "data_param", "transform_param"},
     .schema = R"(
  repeated BatchSampler batch_sampler = 1;  // Each offers crops, and one of them all is taken.
  optional string label_map_file = 2;  // Names the classes.
  optional AnnotatedDatum.AnnotationType anno_type = 3;  // Ignored: there is only one.
  // How often a sample is made of parts of four images.
  optional float mosaic_prob = 7001 [default = 0];
  // The share of the solver's `max_iter` after which there are no more mosaics.
  optional float mosaic_until = 7002 [default = 1];)",
     .has_gradient = false,
     .role = LayerRole::kObjectDatabase});

}  // namespace
}  // namespace lungo

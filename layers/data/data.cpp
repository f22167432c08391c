#include "data/datum_dataset.hpp"
#include "data/feeds/source_layer.hpp"
#include "data/feeds/transform_options.hpp"

namespace lungo {
namespace {

// The database's own files say what it is, so `backend` is not read.
FeedSpec datum_source(const LayerSpec& spec) {
  const Params data = spec.params.child("data_param");
  const Index batch_size = batch_size_in(data);
  Transform transform = transform_of(spec);
  transform.force_color |= data.get<bool>("force_encoded_color");
  return {.dataset = open_datum_dataset(data.path("source"), transform, data.where("source")),
          .batch_size = batch_size,
          .shuffle = data.get<bool>("shuffle"),
          .prefetch = data.get<Index>("prefetch"),
          .most_skip = data.get<Index>("rand_skip")};
}

class Data : public SourceLayer {
 public:
  explicit Data(const LayerSpec& spec) : SourceLayer(datum_source(spec), spec.outputs) {}
};

const RegisterLayer<Data> kData({.name = "Data",
                                 .summary = "Batches of samples and labels from an LMDB.",
                                 .inputs = {0},
                                 .outputs = {1, 2},
                                 .options = {"data_param", "transform_param"}});

}  // namespace
}  // namespace lungo

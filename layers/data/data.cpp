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
                                 .options = {"data_param", "transform_param"},
                                 .schema = R"(
  enum DB { LEVELDB = 0; LMDB = 1; }
  optional string source = 1;  // The database's folder.
  optional float scale = 2 [default = 1];  // Old nets' form of `transform_param`'s.
  optional string mean_file = 3;  // Old nets' form of `transform_param`'s.
  optional uint32 batch_size = 4;  // Samples in a batch.
  optional uint32 crop_size = 5 [default = 0];  // Old nets' form of `transform_param`'s.
  optional bool mirror = 6 [default = false];  // Old nets' form of `transform_param`'s.
  // Starts after a random number of records, below this.
  optional uint32 rand_skip = 7 [default = 0];
  optional DB backend = 8 [default = LEVELDB];  // Ignored: the folder's files say what it is.
  optional bool force_encoded_color = 9 [default = false];  // As `transform_param`'s `force_color`.
  optional uint32 prefetch = 10 [default = 4];  // How many batches to load ahead.
  optional bool shuffle = 7001 [default = false];  // Takes a new order in each epoch.
  // NVCaffe's. It is ignored: the operating system caches an LMDB.
  optional bool cache = 7002 [default = false];)",
                                 .has_gradient = false,
                                 .role = LayerRole::kImageDatabase});

}  // namespace
}  // namespace lungo

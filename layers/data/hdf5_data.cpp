#include "base/full_library.hpp"
#include "data/feeds/source_layer.hpp"
#include "data/hdf5_dataset.hpp"

namespace lungo {
namespace {

FeedSpec hdf5_source(const LayerSpec& spec) {
  if (spec.params.has("transform_param")) {
    throw Error(spec.params.where("transform_param"), "HDF5Data does not transform its data",
                "scale the data when you write the files, or add a Power layer");
  }
  const Params data = spec.params.child("hdf5_data_param");
  const Index batch_size = batch_size_in(data);
  const bool shuffle = data.get<bool>("shuffle");
  return {LUNGO_FULL(open_hdf5_dataset, "read HDF5")(data.path("source"),
                                                     spec.params.list<std::string>("top"), !shuffle,
                                                     data.where("source")),
          batch_size, shuffle};
}

class Hdf5Data : public SourceLayer {
 public:
  explicit Hdf5Data(const LayerSpec& spec) : SourceLayer(hdf5_source(spec), spec.outputs) {}
};

const RegisterLayer<Hdf5Data> kHdf5Data(
    {.name = "HDF5Data",
     .summary = "Batches of rows from a list of HDF5 files. Each top is the dataset of its name.",
     .inputs = {0},
     .outputs = {1, Arity::kAny},
     .options = {"hdf5_data_param"},
     .schema = R"(
  optional string source = 1;  // A text file that lists the HDF5 files.
  optional uint32 batch_size = 2;  // Rows in a batch.
  optional bool shuffle = 3 [default = false];  // Takes a new order in each epoch.)",
     .has_gradient = false});

}  // namespace
}  // namespace lungo

#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class MemoryData : public Layer {
 public:
  explicit MemoryData(const LayerSpec& spec) {
    const Params params = spec.params.child("memory_data_param");
    for (const char* field : {"batch_size", "channels", "height", "width"}) {
      if (params.get<Index>(field) == 0) {
        throw Error(params.where(field), "it needs a `" + std::string(field) + "` of 1 or more",
                    "give `batch_size`, `channels`, `height` and `width`");
      }
      shape_ = shape_.append({params.get<Index>(field)});
    }
  }

  void declare(Declaration& d) const override {
    d.outputs = {{.shape = shape_, .set_by_caller = true},
                 {.shape = {shape_[0]}, .set_by_caller = true}};
    d.samples_apart = true;
  }
  void forward(const Context& /*context*/) const override {}

 private:
  Shape shape_;
};

const RegisterLayer<MemoryData> kMemoryData(
    {.name = "MemoryData",
     .summary = "A batch and its labels, which the caller fills as it does an Input.",
     .inputs = {0},
     .outputs = {2},
     .options = {"memory_data_param", "transform_param"},
     .schema = R"(
  optional uint32 batch_size = 1;  // Samples in a batch.
  optional uint32 channels = 2;  // Of each sample.
  optional uint32 height = 3;  // Of each sample.
  optional uint32 width = 4;  // Of each sample.)",
     .has_gradient = false});

}  // namespace
}  // namespace lungo

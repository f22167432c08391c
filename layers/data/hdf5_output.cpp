#include "base/full_library.hpp"
#include "device/backend.hpp"
#include "format/hdf5_file.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

// Created by the first pass, so that a net that is never run replaces no file.
struct OutputFile : State {
  RowAppender append;
};

class Hdf5Output : public Layer {
 public:
  explicit Hdf5Output(const LayerSpec& spec) : params_(spec.params.child("hdf5_output_param")) {
    if (params_.get<std::string>("file_name").empty()) {
      throw Error(params_.where(), "it has no `file_name`", "name the file to write");
    }
  }

  void declare(Declaration& d) const override { d.inputs_without_gradient = {0, 1}; }

  std::unique_ptr<State> make_state(Device& /*device*/, const Seeds& /*seeds*/) const override {
    return std::make_unique<OutputFile>();
  }

  void forward(const Context& c) const override {
    RowAppender& append = static_cast<OutputFile&>(*c.state).append;
    if (!append) {
      auto path = params_.get<std::string>("file_name");
      const int worker = backend(c.device).process_group().seat().worker;
      if (worker > 0) path.append(".").append(std::to_string(worker));
      append = LUNGO_FULL(create_hdf5_output, "write HDF5")(path, params_.where("file_name"));
    }
    for (const int i : {0, 1}) {
      Shape shape = c.inputs[i].shape;
      while (shape.rank() < 4) shape = shape.append({1});  // As Caffe writes it.
      append(i == 0 ? "data" : "label", shape,
             backend(c.device).to_host(c.inputs[i].data, shape.count()).data());
    }
  }

 private:
  Params params_;
};

const RegisterLayer<Hdf5Output> kHdf5Output(
    {.name = "HDF5Output",
     .summary = "Appends its bottoms to the datasets `data` and `label` of an HDF5 file.",
     .inputs = {2},
     .outputs = {0},
     .options = {"hdf5_output_param"},
     .schema = R"(
  optional string file_name = 1;  // The file to write. Later workers add their number.)",
     .has_gradient = false,
     .role = LayerRole::kWritesFiles});

}  // namespace
}  // namespace lungo

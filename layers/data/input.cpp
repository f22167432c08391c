#include "layers/data/per_top.hpp"

namespace lungo {
namespace {

class Input : public Layer {
 public:
  explicit Input(const LayerSpec& spec)
      : shapes_(top_shapes(spec.params.child("input_param"), spec.outputs)) {}

  void declare(Declaration& d) const override {
    for (const Shape& shape : shapes_) d.outputs.push_back({.shape = shape, .set_by_caller = true});
    d.samples_apart = true;
  }
  void forward(const Context& /*context*/) const override {}

 private:
  std::vector<Shape> shapes_;
};

const RegisterLayer<Input> kInput({.name = "Input",
                                   .summary = "Blobs that the caller fills.",
                                   .inputs = {0},
                                   .outputs = {1, Arity::kAny},
                                   .options = {"input_param"},
                                   .schema = R"(
  repeated BlobShape shape = 1;  // One for all tops, or one for each.)",
                                   .has_gradient = false,
                                   .role = LayerRole::kInput});

}  // namespace
}  // namespace lungo

#include <fmt/core.h>

#include "layers/common/sections.hpp"

namespace lungo {
namespace {

class Concat : public Layer {
 public:
  explicit Concat(const LayerSpec& spec)
      : axis_(axis_or(spec.params.child("concat_param"), "concat_dim")) {}

  void declare(Declaration& d) const override {
    const Shape& first = d.inputs[0];
    const int axis = axis_.of(first);
    Index total = 0;
    for (const Shape& shape : d.inputs) {
      if (shape.rank() != first.rank() || shape.with(axis, 0) != first.with(axis, 0)) {
        throw Error(fmt::format("it cannot join shapes {} and {} along axis {}", first.str(),
                                shape.str(), axis),
                    "all other axes must be equal: check `stride` and `pad` in the layers before");
      }
      total += shape[axis];
    }
    d.output(first.with(axis, total));
    declare_sections(d, Declaration::View::Kind::kJoin, axis);
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    copy_sections(c.device, axis_.of(c.outputs[0].shape), c.inputs, c.outputs[0], true);
  }

  void backward(const Context& c) const override {
    copy_sections(c.device, axis_.of(c.outputs[0].shape), c.input_gradients, c.output_gradients[0],
                  false);
  }

  void to_onnx(const Translation& t) const {
    t.give(concat(t.all_bottoms(), axis_.of(t.bottom_shape())));
  }

 private:
  Axis axis_;
};

const RegisterLayer<Concat> kConcat(
    {.name = "Concat",
     .summary = "Joins its bottoms along one axis.",
     .inputs = {1, Arity::kAny},
     .options = {"concat_param"},
     .schema = R"(
  optional uint32 concat_dim = 1 [default = 1];  // The older form of `axis`.
  optional int32 axis = 2 [default = 1];  // The axis to join along.)",
     .cases = [](Cases& c) {
       c.add("channels", "", {normal({2, 3, 3, 5}), normal({2, 16, 3, 5}), normal({2, 1, 3, 5})});
       c.add("batch", "axis: 0", {normal({1, 3, 2, 5}), normal({2, 3, 2, 5})});
       c.add("rows", "concat_dim: 2", {normal({2, 3, 1, 5}), normal({2, 3, 4, 5})});
       c.add("columns", "axis: -1", {normal({2, 3, 4, 2}), normal({2, 3, 4, 5})});
       c.add("three_axes", "", {normal({2, 3, 5}), normal({2, 4, 5})});
       c.add("one_bottom", "", {normal({2, 3, 2, 2})});
     }});

}  // namespace
}  // namespace lungo

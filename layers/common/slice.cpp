#include <fmt/core.h>

#include "layers/common/sections.hpp"

namespace lungo {
namespace {

class Slice : public Layer {
 public:
  explicit Slice(const LayerSpec& spec)
      : params_(spec.params.child("slice_param")),
        axis_(axis_or(params_, "slice_dim")),
        points_(params_.list<Index>("slice_point")),
        parts_(spec.outputs) {
    if (!points_.empty() && std::ssize(points_) != parts_ - 1) {
      throw Error(params_.where("slice_point"),
                  fmt::format("it has {} tops and {} of `slice_point`", parts_, points_.size()),
                  "give one `slice_point` fewer than there are tops, or none for equal parts");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    const int axis = axis_.of(input);
    for (const Index size : sizes_of_parts(input[axis])) d.output(input.with(axis, size));
    declare_sections(d, Declaration::View::Kind::kSplit, axis);
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    copy_sections(c.device, axis_.of(c.inputs[0].shape), c.outputs, c.inputs[0], false);
  }

  void backward(const Context& c) const override {
    copy_sections(c.device, axis_.of(c.inputs[0].shape), c.output_gradients, c.input_gradients[0],
                  true);
  }

  void to_onnx(const Translation& t) const {
    const int axis = axis_.of(t.bottom_shape());
    Index first = 0;
    for (int top = 0; top < t.tops(); ++top) {
      const Index end = first + t.top_size(axis, top);
      t.give(slice(t.bottom(), axis, first, end), top);
      first = end;
    }
  }

 private:
  std::vector<Index> sizes_of_parts(Index whole) const {
    if (points_.empty() && whole % parts_ != 0) {
      throw Error(params_.where(),
                  fmt::format("it cannot cut an axis of {} into {} equal parts", whole, parts_),
                  "say where to cut with `slice_point`");
    }
    std::vector<Index> sizes(parts_, whole / parts_);
    Index start = 0;
    for (int i = 0; i < std::ssize(points_); ++i) {
      if (points_[i] <= start || points_[i] > whole) {
        throw Error(
            params_.where("slice_point", i),
            fmt::format("it cannot cut from {} to {} in an axis of {}", start, points_[i], whole),
            "give points that rise, and that lie within the axis");
      }
      sizes[i] = points_[i] - start;
      start = points_[i];
      sizes.back() = whole - start;
    }
    return sizes;
  }

  Params params_;
  Axis axis_;
  std::vector<Index> points_;
  int parts_;
};

const RegisterLayer<Slice> kSlice(
    {.name = "Slice",
     .summary = "Cuts its bottom along one axis, at each `slice_point` or into equal parts.",
     .outputs = {1, Arity::kAny},
     .options = {"slice_param"},
     .schema = R"(
  optional uint32 slice_dim = 1 [default = 1];  // The older form of `axis`.
  repeated uint32 slice_point = 2;  // Where each top but the first starts.
  optional int32 axis = 3 [default = 1];  // The axis to cut.)",
     .cases = [](Cases& c) {
       c.add("equal", "", {normal({2, 6, 3, 5})}, 3);
       c.add("points", "slice_point: [1, 17]", {normal({2, 20, 2, 3})}, 3);
       c.add("batch", "slice_dim: 0 slice_point: 1", {normal({3, 4, 2, 3})}, 2);
       c.add("columns", "axis: -1 slice_point: 2", {normal({2, 3, 4, 5})}, 2);
       c.add("one_top", "", {normal({2, 3})});
     }});

}  // namespace
}  // namespace lungo

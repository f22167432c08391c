// Reshape and Flatten, which keep the values and their order.
#include <fmt/core.h>

#include <algorithm>

#include "layers/layer_file.hpp"

namespace lungo {
namespace {

// The copies do nothing where the net gives both sides the same memory.
class SameValues : public Layer {
 public:
  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    c.device.copy(c.inputs[0].data, c.outputs[0].data, c.outputs[0].count());
  }

  void backward(const Context& c) const override {
    c.device.copy(c.output_gradients[0].data, c.input_gradients[0].data,
                  c.input_gradients[0].count());
  }

  static void to_onnx(const Translation& t) { t.give(t.shaped_as_top(t.bottom())); }
};

class Flatten : public SameValues {
 public:
  explicit Flatten(const LayerSpec& spec)
      : params_(spec.params.child("flatten_param")), first_(params_), last_(params_, "end_axis") {}

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    const int first = first_.of(input);
    const int end = last_.of(input) + 1;
    if (end < first) {
      throw Error(params_.where("end_axis"), "its `end_axis` comes before its `axis`", "swap them");
    }
    d.output(input.slice(0, first).append({input.count(first, end)}).append(input.slice(end)));
    d.view = Declaration::View();
    d.samples_apart = first > 0;
  }

 private:
  Params params_;
  Axis first_;
  Axis last_;
};

Index count_without_zeros(const Shape& shape) {
  Index count = 1;
  for (const Index size : shape) count *= std::max<Index>(size, 1);
  return count;
}

class Reshape : public SameValues {
 public:
  explicit Reshape(const LayerSpec& spec)
      : params_(spec.params.child("reshape_param")),
        dims_(params_.child("shape").list<Index>("dim")),
        axis_(params_.get<int>("axis")),
        axes_(params_.get<int>("num_axes")) {
    if (std::count(dims_.begin(), dims_.end(), kInferred) > 1) {
      throw Error(params_.where("shape"), "more than one `dim` is -1", "give all but one a size");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    // Unlike other layers' axes, -1 is the place after the last.
    const int first = axis_ < 0 ? input.rank() + 1 + axis_ : axis_;
    const bool fits = first >= 0 && first <= input.rank();
    if (!fits || axes_ < -1 || axes_ > input.rank() - first) {
      throw Error(params_.where(fits ? "num_axes" : "axis"),
                  fmt::format("shape {} has no room for `axis` {} with `num_axes` {}", input.str(),
                              axis_, axes_),
                  "leave both out to reshape all axes");
    }
    const int end = axes_ == -1 ? input.rank() : first + axes_;
    Shape output = input.slice(0, first).append(given_axes(input, first)).append(input.slice(end));
    const auto inferred = std::find(dims_.begin(), dims_.end(), kInferred);
    if (inferred != dims_.end()) {
      // A batch that depends on data can be empty, and its samples still have a size.
      const Index size = output.count() == 0
                             ? count_without_zeros(input) / count_without_zeros(output)
                             : input.count() / output.count();
      output = output.with(first + static_cast<int>(inferred - dims_.begin()), size);
    }
    if (output.count() != input.count()) {
      throw Error(params_.where("shape"),
                  fmt::format("the {} values of shape {} do not make shape {}", input.count(),
                              input.str(), output.str()),
                  "correct a `dim`: 0 copies the bottom's size, and -1 takes what is left");
    }
    d.output(output);
    d.view = Declaration::View();
    d.samples_apart = input.rank() > 0 && output.rank() > 0 && output[0] == input[0];
  }

 private:
  static constexpr Index kCopied = 0;
  static constexpr Index kInferred = -1;

  // With 1 for the one that is to be inferred.
  Shape given_axes(const Shape& input, int first) const {
    std::vector<Index> dims = dims_;
    for (int i = 0; i < std::ssize(dims); ++i) {
      if (dims_[i] == kInferred) dims[i] = 1;
      if (dims_[i] != kCopied) continue;
      if (first + i >= input.rank()) {
        throw Error(
            params_.child("shape").where("dim", i),
            fmt::format("`dim: 0` copies axis {}, which shape {} lacks", first + i, input.str()),
            "give the size, or -1 for what is left");
      }
      dims[i] = input[first + i];
    }
    return Shape(dims);
  }

  Params params_;
  std::vector<Index> dims_;
  int axis_;
  int axes_;
};

const RegisterLayer<Flatten> kFlatten(
    {.name = "Flatten",
     .summary = "Merges the axes from `axis` to `end_axis`.",
     .options = {"flatten_param"},
     .schema = R"(
  optional int32 axis = 1 [default = 1];  // The first axis to merge.
  optional int32 end_axis = 2 [default = -1];  // The last axis to merge.)",
     .cases = [](Cases& c) {
       c.add("samples", "", {normal({2, 3, 4, 5})});
       c.add("middle", "axis: 1 end_axis: -2", {normal({2, 3, 4, 5})});
       c.add("first", "axis: 0 end_axis: 1", {normal({2, 3, 4})});
     }});

const RegisterLayer<Reshape> kReshape(
    {.name = "Reshape",
     .summary = "Gives values a new shape, in which 0 copies a size and -1 takes what is left.",
     .options = {"reshape_param"},
     .schema = R"(
  optional BlobShape shape = 1;  // The new axes.
  optional int32 axis = 2 [default = 0];  // The first axis that they replace. -1 is the end.
  optional int32 num_axes = 3 [default = -1];  // How many, or -1 for all that follow.)",
     .cases = [](Cases& c) {
       c.add("inferred", "shape { dim: [0, -1, 2, 0] }", {normal({2, 3, 4, 5})});
       c.add("some_axes", "shape { dim: [2, -1] } axis: 1 num_axes: 2", {normal({2, 3, 4, 5})});
       c.add("new_last_axis", "shape { dim: 1 } axis: -1", {normal({2, 3, 4})});
       c.add("new_first_axis", "shape { dim: 1 } num_axes: 0", {normal({2, 3})});
       c.add("scalar", "shape {}", {normal({1, 1})});
     }});

}  // namespace
}  // namespace lungo

#include "layers/data/per_top.hpp"

namespace lungo {
namespace {

std::vector<Shape> shapes_in(const Params& params, int tops) {
  if (!params.has("num")) return top_shapes(params, tops);
  if (params.has("shape")) {
    throw Error(params.where("num"), "it has both `shape` and `num`", "keep `shape` alone");
  }
  std::vector<Shape> shapes(tops);
  for (const char* field : {"num", "channels", "height", "width"}) {
    const std::vector<Index> sizes = for_each_top(params.list<Index>(field), params, field, tops);
    for (int top = 0; top < tops; ++top) shapes[top] = shapes[top].append({sizes[top]});
  }
  return shapes;
}

// Whether a value follows from its own draw alone.
bool ignores_shape(const Params& filler) {
  const auto type = filler.get<std::string>("type");
  return type == "constant" || type == "uniform" ||
         (type == "gaussian" && filler.get<Index>("sparse") < 0);
}

class DummyData : public Layer {
 public:
  explicit DummyData(const LayerSpec& spec) {
    const Params params = spec.params.child("dummy_data_param");
    shapes_ = shapes_in(params, spec.outputs);
    for (const Params& filler : params.children("data_filler")) {
      fillers_.emplace_back(filler);
      samples_apart_ &= ignores_shape(filler);
    }
    if (fillers_.empty()) fillers_.emplace_back();
    fillers_ = for_each_top(fillers_, params, "data_filler", spec.outputs);
  }

  void declare(Declaration& d) const override {
    for (std::size_t top = 0; top < shapes_.size(); ++top) {
      fillers_[top].check(shapes_[top]);
      d.output(shapes_[top]);
    }
    d.samples_apart = samples_apart_;
  }

  void forward(const Context& c) const override {
    for (std::size_t top = 0; top < shapes_.size(); ++top) {
      const Shape& shape = c.outputs[top].shape;
      const Index earlier = shape.rank() > 0 ? c.first_sample * shape.count(1) : 0;
      fillers_[top].fill(c.device, c.outputs[top], c.random.fork(top).from(earlier));
    }
  }

 private:
  std::vector<Shape> shapes_;
  std::vector<Filler> fillers_;
  bool samples_apart_ = true;
};

const RegisterLayer<DummyData> kDummyData(
    {.name = "DummyData",
     .summary = "Blobs that a filler fills in each pass.",
     .inputs = {0},
     .outputs = {1, Arity::kAny},
     .options = {"dummy_data_param"},
     .schema = R"(
  // One for all tops, or one for each. By default, zeros.
  repeated FillerParameter data_filler = 1;
  repeated uint32 num = 2;  // The older form of `shape`: its first axis.
  repeated uint32 channels = 3;  // Its second axis.
  repeated uint32 height = 4;  // Its third axis.
  repeated uint32 width = 5;  // Its fourth axis.
  repeated BlobShape shape = 6;  // One for all tops, or one for each.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("zeros", "shape { dim: [2, 3] }", {}, 2);
       c.add("four_fields",
             "num: [2, 1] channels: 3 height: [4, 2] width: 5 data_filler { value: 7 }", {}, 2);
       c.add("random",
             "shape { dim: [2, 3, 4, 5] } shape { dim: 7 } data_filler { type: 'gaussian' } "
             "data_filler { type: 'uniform' }",
             {}, 2);
       c.add("other_fillers",
             "shape { dim: [4, 3, 4, 4] } data_filler { type: 'gaussian' sparse: 2 } "
             "data_filler { type: 'positive_unitball' } data_filler { type: 'bilinear' } "
             "data_filler { type: 'ramp' }",
             {}, 4);
     }});

}  // namespace
}  // namespace lungo

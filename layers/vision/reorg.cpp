#include <fmt/core.h>

#include "layers/vision/images.hpp"

namespace lungo {
namespace {

// Darknet's permutation. It pairs each value of a tensor of the shape `deep` with its place after
// spreading channels into blocks of pixels. YOLOv2 applies it backwards with the shape of a bottom
// that is spread already, which is no space-to-depth, but is what its weights were trained with.
struct Permute {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    const Index channels = deep.channels / (stride * stride);
    const Index cell = at.channel / channels;
    const Index plane = at.image * channels + at.channel % channels;
    const Index row = (plane * deep.height + at.row) * stride + cell / stride;
    const Index spread = (row * deep.width + at.column) * stride + cell % stride;
    to[spreads ? spread : i] = from[spreads ? i : spread];
  }

  Images deep;
  Index stride;
  bool spreads;
  const float* from;
  float* to;
};

class Reorg : public Layer {
 public:
  explicit Reorg(const LayerSpec& spec)
      : params_(spec.params.child("reorg_param")),
        stride_(params_.get<int>("stride")),
        reversed_(params_.get<bool>("reverse")),
        space_to_depth_(params_.get<bool>("space_to_depth")) {
    if (stride_ < 1) {
      throw Error(params_.where("stride"), "it needs a `stride` of 1 or more",
                  "YOLOv2 has `reorg_param { stride: 2 }`");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& x = d.inputs[0];
    require_images(x);
    const Index block = stride_ * stride_;
    const bool divides_channels = reversed_ || !space_to_depth_;
    if (divides_channels && x[1] % block != 0)
      throw misfit(x, fmt::format("the channels a multiple of {}", block));
    if (!reversed_ && (x[2] % stride_ != 0 || x[3] % stride_ != 0)) {
      throw misfit(x, "the height and width multiples of the stride");
    }
    d.output(top_shape(x));
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    permute(c, reversed_, c.inputs[0].data, c.outputs[0].data);
  }
  void backward(const Context& c) const override {
    permute(c, !reversed_, c.output_gradients[0].data, c.input_gradients[0].data);
  }

  // Darknet's own order is not SpaceToDepth's.
  void to_onnx(const Translation& t) const {
    const Wire x = t.bottom();
    if (space_to_depth_ && !reversed_)
      return t.give(op("SpaceToDepth", {x}, {{"blocksize", stride_}}));
    const Index rows = t.bottom_size(1) / (stride_ * stride_) * t.bottom_size(2);
    const Index width = t.bottom_size(3);
    t.give(t.shaped_as_top(
        reversed_ ? transpose(reshape(x, {0, stride_, stride_, rows, width}), {0, 3, 1, 4, 2})
                  : transpose(reshape(x, {0, rows, stride_, width, stride_}), {0, 2, 4, 1, 3})));
  }

 private:
  Error misfit(const Shape& x, const std::string& wanted) const {
    return {params_.where("stride"),
            fmt::format("a `stride` of {} does not fit shape {}", stride_, x.str()),
            "make " + wanted};
  }

  Shape top_shape(const Shape& x) const {
    const Index block = stride_ * stride_;
    return reversed_ ? Shape{x[0], x[1] / block, x[2] * stride_, x[3] * stride_}
                     : Shape{x[0], x[1] * block, x[2] / stride_, x[3] / stride_};
  }

  void permute(const Context& c, bool spreads, const float* from, float* to) const {
    const Shape& x = c.inputs[0].shape;
    const Images deep(space_to_depth_ && !reversed_ ? top_shape(x) : x, Layout::kPlanar);
    for_each_place(c.device, deep, Permute{deep, stride_, spreads, from, to});
  }

  Params params_;
  Index stride_;
  bool reversed_;
  bool space_to_depth_;
};

const RegisterLayer<Reorg> kReorg(
    {.name = "Reorg",
     .summary = "Trades pixels for channels in Darknet's order or as "
                "`space_to_depth`, or the other way with `reverse`.",
     .options = {"reorg_param"},
     .schema = R"(
  optional uint32 stride = 1;  // The side of a block of pixels.
  optional bool reverse = 2 [default = false];  // Trades channels for pixels.
  // Each block of pixels becomes one pixel's channels, as in Darknet's `reorg3d`.
  optional bool space_to_depth = 7001 [default = false];)",
     .cases = [](Cases& c) {
       c.add("plain", "stride: 2", {normal({2, 8, 4, 6})});
       c.add("space_to_depth", "stride: 2 space_to_depth: true", {normal({2, 3, 4, 6})});
       c.add("reverse", "stride: 3 reverse: true", {normal({2, 18, 2, 1})});
     }});

}  // namespace
}  // namespace lungo

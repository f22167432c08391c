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

const RegisterLayer<Reorg> kReorg({.name = "Reorg",
                                   .summary = "Trades pixels for channels in Darknet's order or as "
                                              "`space_to_depth`, or the other way with `reverse`.",
                                   .options = {"reorg_param"}});

}  // namespace
}  // namespace lungo

#include <fmt/core.h>

#include "layer/bf16_layer.hpp"
#include "layers/vision/pooling_method.hpp"
#include "layers/vision/window_options.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void choice_as_float(Index i, const Choice* choices, float* mask) {
  mask[i] = static_cast<float>(choices[i]);
}

bool rounds_up(const Params& params) {
  const bool by_mode = params.get<std::string>("round_mode") == "CEIL";
  const bool by_flag = params.get<bool>("ceil_mode");
  if (params.has("round_mode") && params.has("ceil_mode") && by_mode != by_flag) {
    throw Error(params.where("ceil_mode"), "its `ceil_mode` contradicts its `round_mode`",
                "keep `round_mode` alone");
  }
  return by_mode && by_flag;
}

class PoolingLayer : public Layer, public AllAlike<PoolingLayer> {
 public:
  explicit PoolingLayer(const LayerSpec& spec)
      : params_(spec.params.child("pooling_param")),
        method_(params_, spec.phase),
        global_(params_.get<bool>("global_pooling")),
        rounds_up_(rounds_up(params_)),
        gives_mask_(spec.outputs == 2),
        stride_(per_axis(params_, "stride", "stride", 2, 1, 1)),
        pad_(per_axis(params_, "pad", "pad", 2, 0, 0)) {
    if (gives_mask_ && !method_.is_max()) {
      throw Error(spec.params.where("top", 1), "only MAX pooling has a second top", "remove it");
    }
    if (global_) {
      const bool has_kernel = params_.has("kernel_size") || params_.has("kernel_h");
      if (has_kernel || stride_.count() != 1 || pad_ != Shape{0, 0}) {
        throw Error(params_.where("global_pooling"),
                    "global pooling takes no kernel, stride or pad",
                    "remove them, or remove `global_pooling`");
      }
      return;
    }
    kernel_ = per_axis(params_, "kernel_size", "kernel", 2, 1, std::nullopt);
    if (pad_[0] >= kernel_[0] || pad_[1] >= kernel_[1]) {
      throw Error(params_.where("pad"), "its padding is as large as its kernel",
                  "make `pad` smaller than `kernel_size`");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& input = d.inputs[0];
    PoolingMethod::require_poolable(input);
    const Pooling pooling = pooling_for(input, Layout::kPlanar);
    d.output({input[0], input[1], pooling.rows.output, pooling.columns.output});
    if (gives_mask_) d.output(d.outputs[0].shape);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    r.saved = {method_.saved_floats(r.outputs[0].count())};
    r.backward_reads(method_.inputs_of_backward());
  }

  void forward(const Context& c) const override {
    method_.forward(c.device, pooling_for(c.inputs[0].shape, c.layout), c.inputs[0].data,
                    c.random_for(c.outputs[0].shape), c.outputs[0].data, c.saved[0]);
    if (!gives_mask_) return;
    parallel_for<choice_as_float>(c.device, c.outputs[1].count(),
                                  PoolingMethod::choices_in(c.saved[0]), c.outputs[1].data);
  }

  void backward(const Context& c) const override {
    method_.backward(c.device, pooling_for(c.inputs[0].shape, c.layout), c.inputs[0].data,
                     c.output_gradients[0].data, c.saved[0], c.input_gradients[0].data);
  }

 private:
  bool takes_bf16() const override { return !gives_mask_ && !method_.is_stochastic(); }

  Pooling pooling_for(const Shape& input, Layout layout) const {
    return {input[0], input[1], windows(input, 0), windows(input, 1), layout, precision()};
  }

  Pooling::Windows windows(const Shape& input, int axis) const {
    const Index size = input[2 + axis];
    if (global_) return {size, 1, size};
    const Index stride = stride_[axis];
    const Index room = size + 2 * pad_[axis] - kernel_[axis] + (rounds_up_ ? stride - 1 : 0);
    if (room < 0) {
      throw Error(params_.where("kernel_size"),
                  fmt::format("its {} kernel does not fit a {} input with {} of padding",
                              kernel_.str(), input.slice(2).str(), pad_.str()),
                  "use a larger input, a smaller kernel, or `global_pooling: true`");
    }
    Index count = room / stride + 1;
    // With padding on either axis, Caffe drops a last window that starts beyond the image.
    if (pad_ != Shape{0, 0} && (count - 1) * stride >= size + pad_[axis]) --count;
    return {size, count, kernel_[axis], stride, pad_[axis]};
  }

  Params params_;
  PoolingMethod method_;
  bool global_;
  bool rounds_up_;
  bool gives_mask_;
  Shape kernel_;
  Shape stride_;
  Shape pad_;
};

const RegisterLayer<PoolingLayer> kPooling(
    {.name = "Pooling",
     .summary = "The maximum, the mean or a sample of each window. MAX can also give its place.",
     .outputs = {1, 2},
     .options = {"pooling_param"}});

}  // namespace
}  // namespace lungo

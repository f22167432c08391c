#include <fmt/core.h>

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

// Caffe's mean counts the padding that was asked for, and not what a last window reaches beyond it.
Wire with_last_windows_corrected(const Translation& t, Wire y, const Shape& kernel,
                                 const Ints& pads) {
  for (const int axis : {0, 1}) {
    const Index beyond = pads[2 + axis] - pads[axis];
    if (beyond <= 0) continue;
    std::vector<float> factors(t.top_size(2 + axis), 1);
    factors.back() = static_cast<float>(kernel[axis]) / static_cast<float>(kernel[axis] - beyond);
    y = y * t.builder().floats(Shape{1, 1}.with(axis, std::ssize(factors)), factors);
  }
  return y;
}

class PoolingLayer : public Layer {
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
    d.takes_gaps = !gives_mask_ && !method_.is_stochastic();
    if (d.takes_gaps) d.types = Declaration::Types::kAlike;
  }

  void reserve(Reservation& r) const override {
    r.saved = {method_.saved_floats(r.outputs[0].count())};
    r.backward_reads(method_.inputs_of_backward());
  }

  void forward(const Context& c) const override {
    method_.forward(c.device, pooling_for(c.inputs[0].shape, c.layout), c.inputs[0],
                    c.random_for(c.outputs[0].shape), c.outputs[0], c.saved[0]);
    if (!gives_mask_) return;
    parallel_for<choice_as_float>(c.device, c.outputs[1].count(),
                                  PoolingMethod::choices_in(c.saved[0]), c.outputs[1].data);
  }

  void backward(const Context& c) const override {
    method_.backward(c.device, pooling_for(c.inputs[0].shape, c.layout), c.inputs[0],
                     c.output_gradients[0], c.saved[0], c.input_gradients[0]);
  }

  // Runtimes disagree about `ceil_mode`, so rounding up is written as more padding at the far end.
  void to_onnx(const Translation& t) const {
    if (method_.is_stochastic()) t.refuse("ONNX has no stochastic pooling");
    if (gives_mask_) t.refuse("its second top has no translation");
    const std::string type = method_.is_max() ? "MaxPool" : "AveragePool";
    if (global_) return t.give(op("Global" + type, {t.bottom()}));

    Ints pads = pad_.dims();
    const bool counts_padding = !method_.is_max() && pad_ != Shape{0, 0};
    for (const int axis : {0, 1}) {
      const Index last_start = (t.top_size(2 + axis) - 1) * stride_[axis] - pads[axis];
      const Index size = t.bottom_size(2 + axis);
      if (last_start >= size)
        t.refuse("its last window is empty, which `round_mode: FLOOR` avoids");
      const Index reach = last_start + kernel_[axis] - size;
      // Equal sides, where they give the same windows, suit more runtimes.
      const bool may_be_equal = reach <= pads[axis] && pads[axis] < reach + stride_[axis];
      pads.push_back(may_be_equal ? pads[axis] : std::max<Index>(reach, 0));
    }
    std::vector<deploy::Attribute> attributes = {
        {"kernel_shape", kernel_.dims()}, {"strides", stride_.dims()}, {"pads", pads}};
    if (counts_padding) attributes.push_back({"count_include_pad", 1});
    const Wire y = op(type, {t.bottom()}, attributes);
    t.give(counts_padding ? with_last_windows_corrected(t, y, kernel_, pads) : y);
  }

 private:
  Pooling pooling_for(const Shape& input, Layout layout) const {
    return {input[0], input[1], windows(input, 0), windows(input, 1), layout};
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
     .options = {"pooling_param"},
     .schema = R"(
  enum PoolMethod { MAX = 0; AVE = 1; STOCHASTIC = 2; }
  enum RoundMode { CEIL = 0; FLOOR = 1; }
  optional PoolMethod pool = 1 [default = MAX];  // What to take from each window.
  optional uint32 kernel_size = 2;  // A window's side.
  optional uint32 stride = 3 [default = 1];  // Pixels between windows.
  optional uint32 pad = 4 [default = 0];  // Padding on every side.
  optional uint32 kernel_h = 5;  // The height, in place of `kernel_size`.
  optional uint32 kernel_w = 6;  // The width, in place of `kernel_size`.
  optional uint32 stride_h = 7;  // Down, in place of `stride`.
  optional uint32 stride_w = 8;  // Across, in place of `stride`.
  optional uint32 pad_h = 9 [default = 0];  // Above and below, in place of `pad`.
  optional uint32 pad_w = 10 [default = 0];  // Left and right, in place of `pad`.
  optional Engine engine = 11 [default = DEFAULT];  // Ignored.
  optional bool global_pooling = 12 [default = false];  // The window is the whole plane.
  optional RoundMode round_mode = 13 [default = CEIL];  // CEIL keeps a last, partial window.
  optional bool ceil_mode = 7001 [default = true];  // The forks' form of `round_mode`.)",
     .cases = [](Cases& c) {
       c.add("max", "kernel_size: 2 stride: 2", {separated({2, 3, 5, 6})});
       c.add("max_overlapping", "kernel_size: 3 stride: 2 pad: 1 engine: CAFFE",
             {separated({2, 16, 6, 5})});
       c.add("max_height_and_width",
             "kernel_h: 3 kernel_w: 2 stride_h: 1 stride_w: 2 pad_h: 0 pad_w: 1",
             {separated({2, 3, 4, 5})});
       c.add("max_with_gaps", "kernel_size: 2 stride: 3", {separated({1, 5, 7, 8})});
       c.add("max_and_mask", "kernel_size: 3 stride: 2", {separated({2, 5, 5, 6})}, 2);
       c.add("max_global", "global_pooling: true", {separated({2, 19, 3, 4})});
       c.add("max_wide", "kernel_size: 2", {separated({1, 521, 2, 3})});
       c.add("max_floor", "kernel_size: 2 stride: 2 round_mode: FLOOR", {separated({2, 3, 5, 7})});
       c.add("average", "pool: AVE kernel_size: 3 stride: 2", {normal({2, 16, 6, 7})});
       c.add("average_padded", "pool: AVE kernel_size: 3 stride: 2 pad: 1", {normal({2, 5, 6, 7})});
       c.add("average_drops_a_window", "pool: AVE kernel_size: 2 stride: 2 pad: 1",
             {normal({2, 3, 3, 5})});
       c.add("average_small_picture", "pool: AVE kernel_size: 3 stride: 2", {normal({2, 3, 2, 2})});
       c.add("average_global", "pool: AVE global_pooling: true", {normal({2, 521, 2, 3})});
       // A longer step would change which value is drawn.
       c.add("stochastic", "pool: STOCHASTIC kernel_size: 3 stride: 2", {positive({2, 3, 5, 6})})
           .step = 1e-5F;
       c.add("stochastic_test", "pool: STOCHASTIC kernel_size: 3 stride: 2",
             {positive({2, 3, 5, 6})}, 1, Phase::kTest);
       c.add("max_without_ceil_mode", "kernel_size: 3 stride: 2 pad: 1 ceil_mode: false",
             {separated({2, 3, 6, 4})});
     }});

}  // namespace
}  // namespace lungo

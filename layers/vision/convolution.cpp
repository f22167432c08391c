#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "device/fusing_convolver.hpp"
#include "device/normalization.hpp"
#include "layer/bf16_layer.hpp"
#include "layer/convolving.hpp"
#include "layer/fusion.hpp"
#include "layers/vision/window_options.hpp"

namespace lungo {
namespace {

// Takes the gradient back through a fused tail, and sums it for the bias on the way.
template <typename T>
struct ThroughTail {
  LUNGO_KERNEL Pair operator()(Index i, Index c) const {
    float gradient = rectify_gradient(dy[i], y[i], slope);
    if (addend_gradient != nullptr) addend_gradient[i] = gradient;
    if (scale != nullptr) gradient *= scale[c];
    result[i] = gradient;
    return {gradient, 0};
  }

  const T* dy;
  const T* y;
  float slope;
  const float* scale;
  T* addend_gradient;
  T* result;
};

// Each bottom gives one top, by the same filters. With a tail there is one of each, and perhaps an
// addend; a frozen BatchNorm and its Scale are then folded into the bias, and into the filters
// unless the convolver can scale as it writes.
class ConvolutionLayer : public Layer,
                         public Head,
                         public Convolving,
                         public GradientAdder,
                         public Bf16Layer {
 public:
  using Filters = ConvolutionOptions::Filters;

  explicit ConvolutionLayer(const LayerSpec& spec, Filters filters = Filters::kAsWritten)
      : options_(spec, filters) {}

  std::unique_ptr<Layer> followed_by(const Tail& tail) const override {
    if (tail.has_gradients || !options_.has_channels_second()) return nullptr;
    auto fused = std::make_unique<ConvolutionLayer>(*this);
    fused->tail_ = tail;
    return fused;
  }

  void declare(Declaration& d) const override {
    if (!tail_) d.require_equal_inputs();
    const Convolution problem = options_.convolution_of(d.inputs[0]);
    options_.declare(d, problem, problem.output);
    if (tail_ && tail_->adds) {
      Declaration{.inputs = {d.outputs[0].shape, d.inputs[1]}}.require_equal_inputs();
    }
  }

  void reserve(Reservation& r) const override {
    const Convolution problem = problem_for(r.inputs[0], r.layout);
    const auto workspace = [&](Direction direction) {
      return backend(r.device).workspace_floats(problem, direction);
    };
    r.forward_scratch = {workspace(Direction::kForward)};
    if (folds()) {
      r.saved = {NormalizationFactors::floats_for(problem.out_channels)};
      r.forward_scratch.push_back(fusing(r.device, problem) ? 0 : problem.weight_floats());
      r.forward_scratch.push_back(problem.out_channels);
    }
    if (measures_)
      r.saved.push_back(ChannelSums::floats_for(backend(r.device).threads(), problem.out_channels));
    if (problem.has_addend && !r.device.is_gpu()) r.in_place = {.input = 1};

    const auto inputs = r.wants_input_gradient.begin();
    const bool wants_data =
        std::find(inputs, inputs + options_.pairs(), true) != inputs + options_.pairs();
    const bool wants_filters = r.wants_weight_gradient[0];
    r.backward_scratch = {std::max(wants_data ? workspace(Direction::kBackwardData) : 0,
                                   wants_filters ? workspace(Direction::kBackwardWeights) : 0),
                          sum_scratch_floats(r.device, output_view(problem)),
                          tail_ ? floats_for(problem.output_values(), output_precision_) : 0};
    r.backward_reads({}, problem.slope != 1 ? std::vector{0} : std::vector<int>{});
    for (int i = 0; wants_filters && i < options_.pairs(); ++i) r.backward_inputs->push_back(i);
  }

  void forward(const Context& c) const override {
    const Convolution problem = problem_for(c.inputs[0].shape, c.layout);
    if (problem.output_values() == 0) return;
    const float* filters = c.weights[0].data;
    Addends addends{options_.has_bias() ? c.weights[1].data : nullptr,
                    problem.has_addend ? c.inputs[1].data : nullptr};
    const float* scale = folds() ? fold_bias(c, problem) : nullptr;
    if (folds()) addends.bias = c.scratch[2].data;
    FusingConvolver* own = fusing(c.device, problem);
    if (own == nullptr && folds()) {
      apply_affine(c.device, {1, problem.out_channels, problem.filter_size()}, filters, {scale},
                   c.scratch[1].data);
      filters = c.scratch[1].data;
    }
    for (int i = 0; i < options_.pairs(); ++i) {
      const float* x = c.inputs[i].data;
      float* y = c.outputs[i].data;
      if (own != nullptr) {
        own->forward_with(problem, x, filters, {scale, zeroed_sums(c, problem)}, addends, y,
                          c.scratch[0]);
      } else {
        backend(c.device).convolver(problem).forward(problem, x, filters, addends, y, c.scratch[0]);
      }
    }
  }

  void backward(const Context& c) const override { find_gradients(c, false); }
  void backward_adding(const Context& c) const override { find_gradients(c, true); }

  bool can_add(const Reservation& r) const override {
    return fusing(r.device, problem_for(r.inputs[0], r.layout)) != nullptr;
  }

  Convolver& convolver(Device& device, const Shape& input, Layout layout) const override {
    return backend(device).convolver(problem_for(input, layout));
  }

  std::unique_ptr<Layer> reading_packed_filters(Device& device, const Shape& input,
                                                Layout layout) const override {
    if (!backend(device).can_pack_filters(problem_for(input, layout))) return nullptr;
    auto reader = std::make_unique<ConvolutionLayer>(*this);
    reader->packed_filters_ = true;
    return reader;
  }

  std::unique_ptr<Layer> measuring(Device& device, const Shape& input,
                                   Layout layout) const override {
    if (options_.pairs() > 1 || fusing(device, problem_for(input, layout)) == nullptr)
      return nullptr;
    auto copy = std::make_unique<ConvolutionLayer>(*this);
    copy->measures_ = true;
    return copy;
  }

  Use bf16_use(Device& device, const Shape& input, Layout layout) const override {
    const bool can =
        options_.pairs() == 1 && backend(device).convolves_bf16(problem_for(input, layout));
    return can ? Use::kFirstInputApart : Use::kNever;
  }

  std::unique_ptr<Layer> in_precisions(Precision first_input, Precision others) const override {
    auto copy = std::make_unique<ConvolutionLayer>(*this);
    copy->input_precision_ = first_input;
    copy->output_precision_ = others;
    return copy;
  }

  void to_onnx(const Translation& t) const { options_.to_onnx(t, "Conv"); }

 private:
  static FusingConvolver* fusing(Device& device, const Convolution& problem) {
    return dynamic_cast<FusingConvolver*>(&backend(device).convolver(problem));
  }

  void find_gradients(const Context& c, bool adds) const {
    const Convolution problem = problem_for(c.inputs[0].shape, c.layout);
    if (problem.output_values() == 0) return;
    Convolver& chosen = backend(c.device).convolver(problem);
    const float* w = c.weights[0].data;
    for (int i = 0; i < options_.pairs(); ++i) {
      const float* dy = gradient_before_bias(c, problem, i);
      if (float* dw = c.weight_gradients[0].data)
        chosen.backward_weights(problem, c.inputs[i].data, dy, dw, c.scratch[0]);
      float* dx = c.input_gradients[i].data;
      if (adds && i == 0) {
        fusing(c.device, problem)->backward_data_plus(problem, dy, w, dx, dx, c.scratch[0]);
      } else if (dx != nullptr) {
        chosen.backward_data(problem, dy, w, dx, c.scratch[0]);
      }
    }
  }

  ChannelSums zeroed_sums(const Context& c, const Convolution& problem) const {
    if (!measures_) return {};
    const Tensor& room = c.saved.back();
    c.device.zero(room.data, room.count());
    return ChannelSums::in(room.data, backend(c.device).threads(), problem.out_channels);
  }

  bool folds() const { return tail_ && tail_->frozen_epsilon; }

  Convolution problem_for(const Shape& input, Layout layout) const {
    Convolution problem = options_.convolution_of(input);
    problem.layout = layout;
    problem.packed_filters = packed_filters_;
    problem.input_precision = input_precision_;
    problem.output_precision = output_precision_;
    if (tail_) {
      problem.has_bias |= folds();
      problem.has_addend = tail_->adds;
      problem.slope = tail_->slope;
    }
    return problem;
  }

  static ChannelView output_view(const Convolution& problem) {
    return ChannelView::of({problem.batch, problem.out_channels, problem.output.count()},
                           problem.layout);
  }

  // Returns each channel's scale.
  const float* fold_bias(const Context& c, const Convolution& problem) const {
    const Index channels = problem.out_channels;
    const std::span<const Tensor> norm = c.weights.subspan(options_.has_bias() ? 2 : 1);
    const NormalizationFactors factors(c.saved[0].data, channels);
    freeze(c.device,
           {.view = {1, channels, 1},
            .epsilon = *tail_->frozen_epsilon,
            .mean_sum = norm[0].data,
            .variance_sum = norm[1].data,
            .weight = norm[2].data,
            .gamma = tail_->scales ? norm[3].data : nullptr,
            .beta = tail_->shifts ? norm[4].data : nullptr},
           factors);
    if (options_.has_bias()) {
      apply_affine(c.device, {1, channels, 1}, c.weights[1].data, {factors.scale, factors.shift},
                   c.scratch[2].data);
    } else {
      c.device.copy(factors.shift, c.scratch[2].data, channels);
    }
    return factors.scale;
  }

  // Also adds to the bias's gradient, and gives the addend its own.
  const float* gradient_before_bias(const Context& c, const Convolution& problem, int pair) const {
    const float* dy = c.output_gradients[pair].data;
    float* bias_gradient = options_.has_bias() ? c.weight_gradients[1].data : nullptr;
    if (!tail_) {
      if (bias_gradient != nullptr) {
        add_channel_sums(c.device, output_view(problem), {dy, output_precision_}, 1, bias_gradient,
                         c.scratch[1]);
      }
      return dy;
    }
    in_precision(output_precision_, [&]<typename T>(As<T> as) {
      const ThroughTail<T> through{
          as(dy),
          as(tail_->rectifies() ? c.outputs[0].data : dy),
          tail_->slope,
          folds() ? NormalizationFactors(c.saved[0].data, problem.out_channels).scale : nullptr,
          tail_->adds ? as(c.input_gradients[1].data) : nullptr,
          as(c.scratch[2].data)};
      sum_channels(c.device, output_view(problem), through, AddSumsTo{bias_gradient}, c.scratch[1]);
    });
    return c.scratch[2].data;
  }

  ConvolutionOptions options_;
  std::optional<Tail> tail_;
  bool packed_filters_ = false;
  bool measures_ = false;
  Precision input_precision_ = Precision::kFloat32;
  Precision output_precision_ = Precision::kFloat32;
};

class Depthwise : public ConvolutionLayer {
 public:
  explicit Depthwise(const LayerSpec& spec) : ConvolutionLayer(spec, Filters::kDepthwise) {}
};

LayerType depthwise_type(const char* name, void (*cases)(Cases&)) {
  return {.name = name,
          .summary = "A Convolution that has one group for each channel, unless `group` is given.",
          .inputs = {1, Arity::kAny},
          .outputs = {1, Arity::kAny},
          .options = {"convolution_param"},
          .cases = cases};
}

const RegisterLayer<ConvolutionLayer> kConvolution(
    {.name = "Convolution",
     .summary = "Cross-correlation over any number of spatial axes, with groups and dilation.",
     .inputs = {1, Arity::kAny},
     .outputs = {1, Arity::kAny},
     .options = {"convolution_param"},
     .schema = R"(
  optional uint32 num_output = 1;  // The top's channels.
  optional bool bias_term = 2 [default = true];  // Learns a bias for each.
  repeated uint32 pad = 3;  // Zeros on both sides: one value, or one for each axis. By default 0.
  repeated uint32 kernel_size = 4;  // One value, or one for each spatial axis.
  optional uint32 group = 5 [default = 1];  // Splits the channels into separate convolutions.
  repeated uint32 stride = 6;  // One value, or one for each spatial axis. By default 1.
  optional FillerParameter weight_filler = 7;  // The first filters. By default 0.
  optional FillerParameter bias_filler = 8;  // The first biases. By default 0.
  optional uint32 pad_h = 9 [default = 0];  // Above and below, in place of `pad`.
  optional uint32 pad_w = 10 [default = 0];  // Left and right, in place of `pad`.
  optional uint32 kernel_h = 11;  // The height, in place of `kernel_size`.
  optional uint32 kernel_w = 12;  // The width, in place of `kernel_size`.
  optional uint32 stride_h = 13;  // Down, in place of `stride`.
  optional uint32 stride_w = 14;  // Across, in place of `stride`.
  optional Engine engine = 15 [default = DEFAULT];  // Ignored.
  optional int32 axis = 16 [default = 1];  // That of the channels. Spatial axes follow it.
  optional bool force_nd_im2col = 17 [default = false];  // Ignored.
  repeated uint32 dilation = 18;  // The step between a kernel's taps, given as `stride` is.)",
     .cases = [](Cases& c) {
       c.add("plain", "num_output: 4 kernel_size: 3", {normal({2, 3, 5, 7})});
       c.add("padded", "num_output: 32 kernel_size: 3 pad: 1 bias_term: false",
             {normal({2, 16, 5, 4})});
       c.add("strided", "num_output: 17 kernel_size: 5 stride: 2 pad: 2", {normal({3, 3, 8, 9})});
       c.add("pointwise", "num_output: 7 kernel_size: 1", {normal({2, 19, 3, 5})});
       c.add("pointwise_strided", "num_output: 16 kernel_size: 1 stride: 2",
             {normal({2, 16, 5, 6})});
       c.add("wide", "num_output: 521 kernel_size: 1", {normal({1, 5, 2, 3})});
       c.add("one_channel", "num_output: 1 kernel_size: 2 stride: 3", {normal({2, 1, 7, 6})});
       c.add("whole_picture", "num_output: 5 kernel_size: [3, 4]", {normal({2, 3, 3, 4})});
       c.add("pad_beyond_kernel", "num_output: 3 kernel_size: 2 pad: 3", {normal({2, 5, 2, 3})});
       c.add("height_and_width",
             "num_output: 5 kernel_h: 3 kernel_w: 2 stride_h: 1 stride_w: 2 pad_h: 2 pad_w: 0",
             {normal({2, 3, 4, 7})});
       c.add("dilated", "num_output: 5 kernel_size: 3 dilation: [2, 3] pad: [1, 3] stride: [2, 1]",
             {normal({2, 3, 8, 5})});
       c.add("grouped", "num_output: 9 kernel_size: 3 group: 3 pad: 1", {normal({2, 6, 4, 5})});
       c.add("depthwise", "num_output: 32 kernel_size: 3 group: 32 pad: 1 engine: CAFFE",
             {normal({2, 32, 5, 4})});
       c.add("depthwise_strided", "num_output: 19 kernel_size: 3 group: 19 pad: 1 stride: 2",
             {normal({2, 19, 6, 7})});
       c.add("depthwise_dilated", "num_output: 10 kernel_size: 3 group: 5 pad: 2 dilation: 2",
             {normal({2, 5, 5, 6})});
       c.add("two_bottoms", "num_output: 4 kernel_size: 2", std::vector(2, normal({2, 3, 4, 3})),
             2);
       c.add("forced_nd", "num_output: 4 kernel_size: 3 force_nd_im2col: true",
             {normal({2, 3, 4, 5})});
       c.add("no_spatial_axis", "num_output: 4 kernel_size: 1 axis: -1", {normal({2, 3, 5})});
       c.add("one_axis", "num_output: 4 kernel_size: 3 stride: 2 pad: 1", {normal({2, 3, 9})});
       c.add("three_axes",
             "num_output: 4 group: 2 kernel_size: [2, 3, 2] stride: [1, 2, 1] pad: [1, 0, 1] "
             "dilation: [1, 1, 2]",
             {normal({2, 4, 3, 5, 4})});
       c.add("channels_third", "num_output: 4 kernel_size: 2 axis: 2", {normal({2, 2, 3, 4, 3})});
       c.add("no_batch", "num_output: 4 kernel_size: 2 axis: 0", {normal({3, 2, 4, 3})});
     }});

// Two forks' names for one layer.
const RegisterLayer<Depthwise> kConvolutionDepthwise(
    depthwise_type("ConvolutionDepthwise", [](Cases& c) {
      c.add("implied", "num_output: 17 kernel_size: 3 pad: 1 stride: 2", {normal({2, 17, 5, 6})});
      c.add("no_num_output", "kernel_size: 2 bias_term: false", {normal({2, 3, 4, 3})});
    }));
const RegisterLayer<Depthwise> kDepthwiseConvolution(
    depthwise_type("DepthwiseConvolution", [](Cases& c) {
      c.add("multiplied", "num_output: 6 group: 3 kernel_size: 3", {normal({2, 3, 5, 4})});
    }));

}  // namespace
}  // namespace lungo

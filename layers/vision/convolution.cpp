#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "device/normalization.hpp"
#include "layers/vision/window_options.hpp"

namespace lungo {
namespace {

// Each bottom gives one top, by the same filters. With an epilogue there is one of each; its scale
// and shift are folded into the bias, and into the filters unless the convolver can scale as it
// writes.
class ConvolutionLayer : public Layer {
 public:
  using Filters = ConvolutionOptions::Filters;

  explicit ConvolutionLayer(const LayerSpec& spec, Filters filters = Filters::kAsWritten)
      : options_(spec, filters) {}

  void declare(Declaration& d) const override {
    d.require_equal_inputs();
    const Convolution problem = problem_for(d.inputs[0], d.layout, d.tuning);
    options_.declare(d, problem, problem.output);
    const bool is_single = options_.pairs() == 1;
    if (is_single && options_.has_channels_second())
      d.takes_epilogue_from = Epilogue::Stage::kNormalize;
    if (d.device == nullptr) return;
    Backend& device = backend(*d.device);
    const Convolver& convolver = device.convolver(problem);
    if (is_single && device.convolves_bf16(problem)) d.types = Declaration::Types::kFirstInputApart;
    d.kernel = convolver.name();
    d.kernel_compiles = !convolver.is_own();
    d.adds_gradient = convolver.is_own();
    d.takes_gaps = convolver.is_own() && !problem.has_addend;
    d.sums_output = convolver.is_own() && is_single;
    d.packs_filters = device.can_pack_filters(problem);
  }

  void reserve(Reservation& r) const override {
    Backend& device = backend(r.device);
    Convolution problem = problem_for(r.inputs[0], r.layout, r.tuning);
    const Index prepared = prepared_floats(device, problem, r);
    problem.prepared_filters = prepared > 0;
    const Epilogue& epilogue = r.tuning.epilogue;
    r.forward_scratch = {device.workspace_floats(problem, Direction::kForward)};
    const Index folded = folds(epilogue) ? problem.out_channels : 0;
    r.saved = {NormalizationFactors::floats_for(folded), folded, prepared};
    if (folds(epilogue) && !device.convolver(problem).is_own())
      r.forward_scratch.push_back(problem.weight_floats());
    r.keeps_saved = !r.tuning.shapes_vary;
    if (r.tuning.sums_output)
      r.saved.push_back(ChannelSums::floats_for(device.threads(), problem.out_channels));
    if (problem.has_addend && !device.is_gpu()) r.in_place = {.input = 1};

    const auto inputs = r.wants_input_gradient.begin();
    const bool wants_data = std::count(inputs, inputs + options_.pairs(), true) > 0;
    const bool wants_filters = r.wants_weight_gradient[0];
    r.backward_scratch = {
        std::max(wants_data ? device.workspace_floats(problem, Direction::kBackwardData) : 0,
                 wants_filters ? device.workspace_floats(problem, Direction::kBackwardWeights) : 0),
        sum_scratch_floats(device, problem.output_view()),
        is_empty(epilogue) ? 0 : floats_for(problem.output_values(), problem.output_type)};
    r.backward_reads({}, is_identity(epilogue.activation) ? std::vector<int>{} : std::vector{0});
    for (int i = 0; wants_filters && i < options_.pairs(); ++i) r.backward_inputs->push_back(i);
  }

  void forward(const Context& c) const override {
    Convolution problem = problem_for(c.inputs[0].shape, c.layout, c.tuning);
    if (problem.output_values() == 0) return;
    Convolver& convolver = backend(c.device).convolver(problem);
    problem.prepared_filters = c.saved[kPrepared].count() > 0;
    const bool has_prepared = problem.prepared_filters && c.has_saved;
    const float* filters = c.weights[0].data;
    EpilogueOperands epilogue{.shift = options_.has_bias() ? c.weights[1].data : nullptr,
                              .addend = problem.has_addend ? c.inputs[1] : Tensor(),
                              .activation = c.tuning.epilogue.activation};
    if (folds(c.tuning.epilogue)) {
      const NormalizationFactors factors(c.saved[kFactors].data, problem.out_channels);
      if (!c.has_saved) fold(c, factors, problem.out_channels);
      epilogue.shift = c.saved[kFoldedBias].data;
      if (convolver.is_own()) {
        epilogue.scale = factors.scale;
      } else if (!has_prepared) {
        apply_epilogue(c.device, {1, problem.out_channels, problem.filter_size()}, filters,
                       {factors.scale}, c.scratch[1]);
        filters = c.scratch[1].data;
      }
    }
    if (problem.prepared_filters) {
      if (!has_prepared) convolver.prepare(problem, filters, c.saved[kPrepared].data);
      filters = c.saved[kPrepared].data;
    }
    if (c.tuning.sums_output) {
      const Tensor& room = c.saved.back();
      c.device.zero(room.data, room.count());
      epilogue.measured =
          ChannelSums::in(room.data, backend(c.device).threads(), problem.out_channels);
    }
    for (int i = 0; i < options_.pairs(); ++i)
      convolver.forward(problem, c.inputs[i], filters, epilogue, c.outputs[i], c.scratch[0]);
  }

  void backward(const Context& c) const override {
    Convolution problem = problem_for(c.inputs[0].shape, c.layout, c.tuning);
    if (problem.output_values() == 0) return;
    Convolver& convolver = backend(c.device).convolver(problem);
    problem.prepared_filters = c.saved[kPrepared].count() > 0;
    const float* filters = problem.prepared_filters ? c.saved[kPrepared].data : c.weights[0].data;
    for (int i = 0; i < options_.pairs(); ++i) {
      const ConstValues dy = gradient_before_bias(c, problem, i);
      if (float* dw = c.weight_gradients[0].data)
        convolver.backward_weights(problem, c.inputs[i], dy, dw, c.scratch[0]);
      problem.adds_to_gradient = c.adds_gradient && i == 0;
      if (const Tensor& dx = c.input_gradients[i])
        convolver.backward_data(problem, dy, filters, dx, c.scratch[0]);
    }
  }

  void to_onnx(const Translation& t) const { options_.to_onnx(t, "Conv"); }

 private:
  // Each may be empty. Any sums of the output come last.
  enum Saved { kFactors, kFoldedBias, kPrepared };

  static bool folds(const Epilogue& e) { return e.frozen_epsilon || e.scales; }
  static bool is_empty(const Epilogue& e) {
    return !folds(e) && !e.adds && is_identity(e.activation);
  }

  Convolution problem_for(const Shape& input, Layout layout, const Tuning& tuning) const {
    Convolution problem = options_.convolution_of(input);
    problem.layout = layout;
    problem.packed_filters = tuning.packed_filters;
    problem.input_type = tuning.first_input_type;
    problem.output_type = tuning.type;
    problem.has_bias |= folds(tuning.epilogue);
    problem.has_addend = tuning.epilogue.adds;
    problem.activation = tuning.epilogue.activation;
    return problem;
  }

  // What the CPU prepares suits one size of the input. What a GPU does serves `backward` too,
  // unless a scale has been folded into it.
  static Index prepared_floats(Backend& device, Convolution problem, const Reservation& r) {
    const bool lasts = r.tuning.sealed && !r.tuning.shapes_vary;
    const bool serves_backward =
        device.is_gpu() && r.wants_input_gradient[0] && !folds(r.tuning.epilogue);
    if (!(lasts || serves_backward) || problem.output_values() == 0) return 0;
    problem.prepared_filters = true;
    return device.convolver(problem).prepared_floats(problem);
  }

  void fold(const Context& c, const NormalizationFactors& factors, Index channels) const {
    const Epilogue& epilogue = c.tuning.epilogue;
    auto next = c.weights.begin() + (options_.has_bias() ? 2 : 1);
    const auto take_if = [&](bool is_there) { return is_there ? next++->data : nullptr; };
    const bool normalizes = epilogue.frozen_epsilon.has_value();
    freeze(c.device,
           {.view = {1, channels, 1},
            .epsilon = epilogue.frozen_epsilon.value_or(0),
            .mean_sum = take_if(normalizes),
            .variance_sum = take_if(normalizes),
            .weight = take_if(normalizes),
            .gamma = take_if(epilogue.scales),
            .beta = take_if(epilogue.shifts)},
           factors);
    const Tensor& bias = c.saved[kFoldedBias];
    if (!options_.has_bias()) return c.device.copy(factors.shift, bias.data, channels);
    apply_epilogue(c.device, {1, channels, 1}, c.weights[1], {factors.scale, factors.shift}, bias);
  }

  // Also adds to the bias's gradient, and gives the addend its own.
  ConstValues gradient_before_bias(const Context& c, const Convolution& problem, int pair) const {
    const Epilogue& epilogue = c.tuning.epilogue;
    const ChannelView view = problem.output_view();
    const ConstValues dy = c.output_gradients[pair];
    float* bias_gradient = options_.has_bias() ? c.weight_gradients[1].data : nullptr;
    if (is_empty(epilogue)) {
      if (bias_gradient != nullptr)
        add_channel_sums(c.device, view, dy, 1, bias_gradient, c.scratch[1]);
      return dy;
    }
    const MutableValues result(c.scratch[2].data, dy.type);
    const MutableValues addend_gradient = epilogue.adds ? c.input_gradients[1] : Tensor();
    const ConstValues y = c.outputs[0] ? c.outputs[0] : c.output_gradients[0];
    const float* scale = folds(epilogue)
                             ? NormalizationFactors(c.saved[kFactors].data, view.channels).scale
                             : nullptr;
    epilogue_backward(c.device, view, epilogue.activation, scale, y, dy,
                      {result, addend_gradient, bias_gradient}, c.scratch[1]);
    return result;
  }

  ConvolutionOptions options_;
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

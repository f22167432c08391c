#include <fmt/core.h>

#include "device/backend.hpp"
#include "device/int8.hpp"
#include "layers/vision/window_options.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void take_steps(Index i, const Quantization& input, const float* x, float* steps) {
  steps[i] = input.steps_of(x[i]);
}

LUNGO_KERNEL void take_whole_weight(Index i, const float* filters, float* whole) {
  whole[i] = whole_weight(filters[i]);
}

LUNGO_KERNEL void scale_by_input(Index c, const float* scales, float input_scale, float* result) {
  result[c] = scales[c] * input_scale;
}

// Its weights are the filters, a scale for each, and any biases. A device without products of bytes
// multiplies the same whole numbers as floats.
class QuantizedConvolution : public Layer {
 public:
  explicit QuantizedConvolution(const LayerSpec& spec) : options_(spec) {
    if (spec.phase == Phase::kTrain) {
      throw Error("a quantised layer only runs in the TEST phase",
                  "train the model that it was made from, and quantise that again");
    }
    const Params params = spec.params.child("quantized_convolution_param");
    input_ = {params.get<float>("input_scale"), params.get<int>("input_zero_point")};
    if (!std::isnormal(input_.scale) || input_.scale < 0) {
      throw Error(params.where("input_scale"), fmt::format("`input_scale` is {}", input_.scale),
                  "make it a number above 0");
    }
    if (input_.zero_point > 255) {
      throw Error(params.where("input_zero_point"),
                  fmt::format("`input_zero_point` is {}", input_.zero_point), "make it 0 to 255");
    }
    if (!options_.has_channels_second())
      throw Error("its channels must be the second axis", "remove `axis`");
  }

  void declare(Declaration& d) const override {
    const Convolution problem = problem_for(d.inputs[0], d.layout);
    options_.declare(d, problem, problem.output);
    d.weights.insert(d.weights.begin() + 1, {{problem.out_channels}, Filler(1)});
    for (Declaration::Weight& weight : d.weights) weight.is_statistic = true;
    d.filter_axis.reset();  // Nothing can be folded into whole numbers.
    d.inputs_without_gradient = {0};
    d.takes_epilogue_from = Epilogue::Stage::kAdd;
    if (d.device == nullptr) return;
    const bool has_int8 = backend(*d.device).int8_convolver(problem) != nullptr;
    d.kernel = has_int8 ? "int8" : backend(*d.device).convolver(problem).name();
    d.takes_gaps = has_int8 && !d.tuning.epilogue.adds;
  }

  void reserve(Reservation& r) const override {
    Backend& device = backend(r.device);
    const Convolution problem = problem_for(r.inputs[0], r.layout);
    if (const Int8Convolver* int8 = device.int8_convolver(problem)) {
      r.saved = {int8->prepared_floats(problem)};
      r.forward_scratch = {problem.output_values() == 0 ? 0 : int8->workspace_floats(problem)};
      if (r.tuning.epilogue.adds) r.in_place = {.input = 1};
    } else {
      r.saved = {problem.weight_floats(), problem.out_channels};
      r.forward_scratch = {device.workspace_floats(problem, Direction::kForward),
                           problem.input_values()};
    }
    r.keeps_saved = true;
  }

  void forward(const Context& c) const override {
    const Convolution problem = problem_for(c.inputs[0].shape, c.layout);
    const Int8Filters filters{c.weights[0].data, c.weights[1].data,
                              options_.has_bias() ? c.weights[2].data : nullptr};
    const EpilogueOperands epilogue{.addend = c.tuning.epilogue.adds ? c.inputs[1] : Tensor(),
                                    .activation = c.tuning.epilogue.activation};
    const Int8Convolver* int8 = backend(c.device).int8_convolver(problem);
    if (int8 == nullptr) return forward_in_floats(c, problem, filters, epilogue);
    if (!c.has_saved) int8->prepare(problem, input_, filters, c.saved[0].data);
    if (problem.output_values() == 0) return;
    int8->forward(problem, input_, c.inputs[0], c.saved[0].data, epilogue, c.outputs[0],
                  c.scratch[0]);
  }

  void to_onnx(const Translation& t) const {
    using deploy::Type;
    Builder& b = t.builder();
    const Wire scale = b.scalar(input_.scale);
    const Wire zero_point =
        b.bytes(Type::kByte, {}, std::array{static_cast<std::uint8_t>(input_.zero_point)});
    const Wire bytes = op("QuantizeLinear", {t.bottom(), scale, zero_point});

    const Shape& shape = t.declared().weights[0].shape;
    std::vector<std::uint8_t> whole;
    for (const float weight : t.weight_values(0))
      whole.push_back(static_cast<std::uint8_t>(static_cast<int>(whole_weight(weight))));
    const Wire zeros = b.bytes(Type::kInt8, {shape[0]}, std::vector<std::uint8_t>(shape[0]));
    std::vector<Wire> inputs = {
        op("DequantizeLinear", {bytes, scale, zero_point}),
        op("DequantizeLinear", {b.bytes(Type::kInt8, shape, whole), t.weight(1), zeros},
           {{"axis", 0}})};
    if (options_.has_bias()) inputs.push_back(t.weight(2));
    t.give(op("Conv", inputs, options_.onnx_attributes(t)));
  }

 private:
  Convolution problem_for(const Shape& input, Layout layout) const {
    Convolution problem = options_.convolution_of(input);
    problem.layout = layout;
    problem.has_bias = false;
    return problem;
  }

  void forward_in_floats(const Context& c, const Convolution& problem, const Int8Filters& filters,
                         EpilogueOperands epilogue) const {
    float* whole = c.saved[0].data;
    float* scales = c.saved[1].data;
    if (!c.has_saved) {
      parallel_for<take_whole_weight>(c.device, problem.weight_floats(), filters.whole, whole);
      parallel_for<scale_by_input>(c.device, problem.out_channels, filters.scales, input_.scale,
                                   scales);
    }
    if (problem.output_values() == 0) return;
    float* steps = c.scratch[1].data;
    parallel_for<take_steps>(c.device, problem.input_values(), input_, c.inputs[0].data, steps);
    backend(c.device).convolver(problem).forward(problem, steps, whole, {}, c.outputs[0],
                                                 c.scratch[0]);
    epilogue.scale = scales;
    epilogue.shift = filters.biases;
    apply_epilogue(c.device, problem.output_view(), c.outputs[0], epilogue, c.outputs[0]);
  }

  ConvolutionOptions options_;
  Quantization input_;
};

void quantized_convolution_cases(Cases& c) {
  const auto add = [&](const char* name, const char* window, int zero_point, const Shape& input) {
    const std::string fields = fmt::format(
        "phase: TEST convolution_param {{ {} weight_filler {{ type: 'uniform' min: -64 max: 64 }} "
        "}} "
        "quantized_convolution_param {{ input_scale: 0.015625 input_zero_point: {} }}",
        window, zero_point);
    c.add_layer(name, fields, {normal(input)}).phase = Phase::kTest;
  };
  add("pointwise", "num_output: 19 kernel_size: 1", 128, {2, 21, 3, 5});
  add("padded", "num_output: 16 kernel_size: 3 pad: 1 stride: 2 bias_term: false", 37,
      {2, 8, 7, 6});
  add("grouped", "num_output: 6 group: 2 kernel_size: 2", 0, {2, 6, 4, 5});
}

const RegisterLayer<QuantizedConvolution> kQuantizedConvolution(
    {.name = "QuantizedConvolution",
     .summary = "A Convolution in int8, as `lungo quantize` writes it. Its blobs are filters that "
                "count as whole numbers from -64 to 64, a scale for each filter, and any biases.",
     .options = {"quantized_convolution_param", "convolution_param"},
     .schema = R"(
  optional float input_scale = 1 [default = 1];  // The bottom is rounded to bytes this far apart.
  optional uint32 input_zero_point = 2 [default = 0];  // The byte that stands for 0.)",
     .has_gradient = false,
     .cases = quantized_convolution_cases});

}  // namespace
}  // namespace lungo

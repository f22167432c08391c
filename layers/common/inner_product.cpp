#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

class InnerProduct : public Layer {
 public:
  explicit InnerProduct(const LayerSpec& spec)
      : params_(spec.params.child("inner_product_param")),
        axis_(params_),
        outputs_(params_.get<Index>("num_output")),
        has_bias_(params_.get<bool>("bias_term")),
        transposed_(params_.get<bool>("transpose")) {
    if (outputs_ < 1) {
      throw Error(params_.where("num_output"), "it needs a `num_output` of 1 or more",
                  "set it to the number of values to make");
    }
  }

  void declare(Declaration& d) const override {
    const int axis = axis_.of(d.inputs[0]);
    const Index features = d.inputs[0].count(axis);
    d.weight(transposed_ ? Shape{features, outputs_} : Shape{outputs_, features},
             Filler(params_.child("weight_filler")));
    if (has_bias_) d.weight({outputs_}, Filler(params_.child("bias_filler")));
    d.output(d.inputs[0].slice(0, axis).append({outputs_}));
    d.flops = 2 * static_cast<double>(d.inputs[0].count()) * static_cast<double>(outputs_);
    d.samples_apart = axis > 0;
    if (axis == 1) d.filter_axis = transposed_ ? 1 : 0;
  }

  void reserve(Reservation& r) const override {
    r.backward_scratch = {sum_scratch_floats(r.device, rows_of(r.outputs[0]))};
    if (const auto problem = as_convolution(r.device, r.inputs[0])) {
      const auto workspace = [&](Direction direction) {
        return backend(r.device).workspace_floats(*problem, direction);
      };
      r.forward_scratch = {workspace(Direction::kForward)};
      r.backward_scratch.push_back(
          std::max(workspace(Direction::kBackwardData), workspace(Direction::kBackwardWeights)));
    }
    r.backward_reads(r.wants_weight_gradient[0] ? std::vector{0} : std::vector<int>{});
  }

  void forward(const Context& c) const override {
    const ChannelView rows = rows_of(c.outputs[0].shape);
    float* y = c.outputs[0].data;
    if (const auto problem = as_convolution(c.device, c.inputs[0].shape)) {
      return backend(c.device).convolver(*problem).forward(
          *problem, c.inputs[0].data, c.weights[0].data,
          {.shift = has_bias_ ? c.weights[1].data : nullptr}, y, c.scratch[0]);
    }
    c.device.multiply({rows.outer, outputs_, features(c), false, !transposed_}, c.inputs[0].data,
                      c.weights[0].data, y);
    if (has_bias_) apply_epilogue(c.device, rows, y, {.shift = c.weights[1].data}, y);
  }

  void backward(const Context& c) const override {
    if (has_bias_ && c.weight_gradients[1]) {
      add_channel_sums(c.device, rows_of(c.outputs[0].shape), c.output_gradients[0].data, 1,
                       c.weight_gradients[1].data, c.scratch[0]);
    }
    const auto problem = as_convolution(c.device, c.inputs[0].shape);
    problem ? backward_by_convolver(c, *problem) : backward_by_products(c);
  }

  void to_onnx(const Translation& t) const {
    const int axis = axis_.of(t.bottom_shape());
    const bool is_matrix = axis == 1 && t.bottom_shape().rank() == 2;
    std::vector inputs = {is_matrix ? t.bottom() : op("Flatten", {t.bottom()}, {{"axis", axis}})};
    for (int i = 0; i < t.weights(); ++i) inputs.push_back(t.weight(i));
    const Wire y = op("Gemm", inputs, {{"transB", transposed_ ? 0 : 1}});
    t.give(axis == 1 ? y : t.shaped_as_top(y));
  }

 private:
  // On the CPU, only convolvers multiply in bf16. To them, each row is a pixel with channels last.
  std::optional<Convolution> as_convolution(Device& device, const Shape& input) const {
    constexpr Index kRowsWorthRounding = 128;
    const Index rows = input.count(0, axis_.of(input));
    if (device.is_gpu() || !backend(device).multiplies_in_bf16() || transposed_ ||
        rows < kRowsWorthRounding || input.count() == 0)
      return std::nullopt;
    return Convolution{.batch = 1,
                       .in_channels = input.count() / rows,
                       .out_channels = outputs_,
                       .input = {1, rows},
                       .output = {1, rows},
                       .kernel = {1, 1},
                       .stride = {1, 1},
                       .pad = {0, 0},
                       .dilation = {1, 1},
                       .layout = Layout::kChannelsLast,
                       .has_bias = has_bias_};
  }

  static void backward_by_convolver(const Context& c, const Convolution& problem) {
    Convolver& convolver = backend(c.device).convolver(problem);
    const float* dy = c.output_gradients[0].data;
    if (float* dw = c.weight_gradients[0].data)
      convolver.backward_weights(problem, c.inputs[0].data, dy, dw, c.scratch[1]);
    if (float* dx = c.input_gradients[0].data)
      convolver.backward_data(problem, dy, c.weights[0].data, dx, c.scratch[1]);
  }

  void backward_by_products(const Context& c) const {
    const ChannelView rows = rows_of(c.outputs[0].shape);
    const float* x = c.inputs[0].data;
    const float* dy = c.output_gradients[0].data;
    if (float* dw = c.weight_gradients[0].data) {
      MatrixProduct product{outputs_, features(c), rows.outer, true, false, 1, 1};
      if (transposed_) std::swap(product.m, product.n);
      c.device.multiply(product, transposed_ ? x : dy, transposed_ ? dy : x, dw);
    }
    if (float* dx = c.input_gradients[0].data) {
      c.device.multiply({rows.outer, features(c), outputs_, false, transposed_}, dy,
                        c.weights[0].data, dx);
    }
  }

  ChannelView rows_of(const Shape& output) const {
    return {output.count() / outputs_, outputs_, 1};
  }
  Index features(const Context& c) const { return c.weights[0].count() / outputs_; }

  Params params_;
  Axis axis_;
  Index outputs_;
  bool has_bias_;
  bool transposed_;
};

const RegisterLayer<InnerProduct> kInnerProduct(
    {.name = "InnerProduct",
     .summary = "A fully connected layer over all axes from `axis` on.",
     .options = {"inner_product_param"},
     .schema = R"(
  optional uint32 num_output = 1;  // How many values to make of each row.
  optional bool bias_term = 2 [default = true];  // Learns a bias for each.
  optional FillerParameter weight_filler = 3;  // The first weights. By default 0.
  optional FillerParameter bias_filler = 4;  // The first biases. By default 0.
  optional int32 axis = 5 [default = 1];  // The first axis of a row.
  optional bool transpose = 6 [default = false];  // Keeps the weights as inputs x outputs.)",
     .cases = [](Cases& c) {
       c.add("rows", "num_output: 5", {normal({3, 7})});
       c.add("pictures", "num_output: 16", {normal({2, 3, 4, 5})});
       c.add("no_bias", "num_output: 1 bias_term: false", {normal({1, 9})});
       c.add("transposed", "num_output: 5 transpose: true", {normal({3, 2, 2, 3})});
       c.add("axis", "num_output: 3 axis: -2", {normal({2, 3, 4, 5})});
       c.add("first_axis", "num_output: 3 axis: 0", {normal({2, 7})});
       c.add("wide", "num_output: 521", {normal({3, 5})});
     }});

}  // namespace
}  // namespace lungo

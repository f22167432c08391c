// Darknet's sum of blobs that may differ in their channels, with BiFPN's learnt weights (Tan et
// al., 2020) or without.
#include <fmt/core.h>

#include <cmath>

#include "layers/vision/images.hpp"

namespace lungo {
namespace {

enum class MixNorm { kNone, kRelu, kSoftmax };

// The weights as bottoms x columns. There is a column for each channel, or one for all.
struct Mix {
  static constexpr float kEpsilon = 1e-4F;

  LUNGO_KERNEL float share(Index bottom, Index column) const {
    const float weight = weights[bottom * columns + column];
    if (normalization == MixNorm::kRelu) return std::max(weight, 0.F);
    float largest = weight;
    for (Index i = 0; i < bottoms; ++i) largest = std::max(largest, weights[i * columns + column]);
    return std::exp(weight - largest);
  }

  LUNGO_KERNEL float total(Index column) const {
    float sum = kEpsilon;
    for (Index i = 0; i < bottoms; ++i) sum += share(i, column);
    return sum;
  }

  const float* weights;
  Index bottoms;
  Index columns;
  MixNorm normalization;
};

LUNGO_KERNEL void mix_factor(Index i, const Mix& mix, float* factors) {
  const Index column = i % mix.columns;
  factors[i] = mix.normalization == MixNorm::kNone
                   ? mix.weights[i]
                   : mix.share(i / mix.columns, column) / mix.total(column);
}

// Writes or adds the channels of `x` that `y` has too, each times its factor if there are any.
struct CarryChannels {
  LUNGO_KERNEL void operator()(Index i, const Place& at) const {
    float value = 0;
    if (at.channel < from.channels) {
      value = x[from.index(at, at.row, at.column)];
      if (factors != nullptr) value *= factors[per_channel ? at.channel : 0];
    }
    y[i] = adds ? y[i] + value : value;
  }

  Images from;
  const float* x;
  const float* factors;
  bool per_channel;
  bool adds;
  float* y;
};

// For each plane of the top, the sum of its gradient times a bottom.
LUNGO_KERNEL void plane_product(Index plane, const Images& top, const float* dy,
                                const Images& bottom, const float* x, float* products) {
  const Index image = plane / top.channels;
  const Index channel = plane % top.channels;
  float sum = 0;
  for (Index pixel = 0; channel < bottom.channels && pixel < top.pixels(); ++pixel)
    sum += dy[top.index(image, channel, pixel)] * x[bottom.index(image, channel, pixel)];
  products[plane] = sum;
}

// `products` is bottoms x planes. The planes of a column lie `columns` apart.
LUNGO_KERNEL float factor_gradient(const float* products, Index planes, Index columns, Index bottom,
                                   Index column) {
  float sum = 0;
  for (Index plane = column; plane < planes; plane += columns)
    sum += products[bottom * planes + plane];
  return sum;
}

LUNGO_KERNEL void mix_gradient(Index i, const Mix& mix, const float* factors, const float* products,
                               Index planes, float* gradients) {
  const Index column = i % mix.columns;
  float gradient = factor_gradient(products, planes, mix.columns, i / mix.columns, column);
  if (mix.normalization != MixNorm::kNone) {
    for (Index other = 0; other < mix.bottoms; ++other) {
      gradient -= factors[other * mix.columns + column] *
                  factor_gradient(products, planes, mix.columns, other, column);
    }
    gradient *= mix.normalization == MixNorm::kSoftmax
                    ? factors[i]
                    : (mix.weights[i] > 0 ? 1 / mix.total(column) : 0);
  }
  gradients[i] += gradient;
}

class DarknetShortcut : public Layer {
 public:
  explicit DarknetShortcut(const LayerSpec& spec) {
    const Params params = spec.params.child("shortcut_param");
    const auto normalization = params.get<std::string>("normalization");
    weighted_ = params.get<std::string>("weights") != "NO_WEIGHTS";
    per_channel_ = params.get<std::string>("weights") == "PER_CHANNEL";
    if (normalization == "NONE") return;
    normalization_ = normalization == "RELU" ? MixNorm::kRelu : MixNorm::kSoftmax;
    if (!weighted_) {
      throw Error(params.where("normalization"), "it has a `normalization`, and no weights",
                  "set `weights`, or remove it");
    }
  }

  void declare(Declaration& d) const override {
    const Shape& first = d.inputs[0];
    for (const Shape& x : d.inputs) {
      require_images(x);
      if (x.with(1, first[1]) == first) continue;
      throw Error(
          fmt::format("shapes {} and {} differ in more than their channels", first.str(), x.str()),
          "check which blobs it reads");
    }
    if (weighted_) d.weight(weight_shape(d.inputs), Filler(1));
    d.output(first);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    if (!weighted_) return r.backward_reads({});
    r.saved = {weight_shape(r.inputs).count()};
    r.backward_scratch = {std::ssize(r.inputs) * r.inputs[0][0] * r.inputs[0][1]};
  }

  void forward(const Context& c) const override {
    if (weighted_) {
      parallel_for<mix_factor>(c.device, Tasks{c.weights[0].count()}, mix(c), c.saved[0].data);
    }
    for (Index i = 0; i < std::ssize(c.inputs); ++i) carry(c, i, c.inputs[i], i > 0, c.outputs[0]);
  }

  void backward(const Context& c) const override {
    if (weighted_ && c.weight_gradients[0]) add_weight_gradients(c);
    for (Index i = 0; i < std::ssize(c.inputs); ++i) {
      if (c.input_gradients[i]) carry(c, i, c.output_gradients[0], false, c.input_gradients[i]);
    }
  }

  void to_onnx(const Translation& t) const {
    const Index channels = t.bottom_size(1);
    const Wire factors = weighted_ ? onnx_factors(t) : Wire{};
    const auto term = [&](int i) {
      const Index lacking = channels - t.bottom_size(1, i);
      const Wire x = lacking < 0 ? slice(t.bottom(i), 1, 0, channels)
                                 : pad(t.bottom(i), 4, 1, lacking, t.builder().scalar(0));
      return weighted_ ? x * pick(factors, 0, i) : x;
    };
    Wire y = term(0);
    for (int i = 1; i < t.bottoms(); ++i) y = y + term(i);
    t.give(y);
  }

 private:
  // Bottoms x channels x 1 x 1, or with one channel for all.
  Wire onnx_factors(const Translation& t) const {
    Wire weights = t.weight(0, weight_shape(t.declared().inputs).append({1, 1}));
    if (normalization_ == MixNorm::kNone) return weights;
    Wire shares = op("Relu", {weights});
    if (normalization_ == MixNorm::kSoftmax)
      shares = op("Exp", {weights - op("ReduceMax", {weights}, {{"axes", Ints{0}}})});
    return shares / (op("ReduceSum", {shares, t.builder().ints({0})}) + Mix::kEpsilon);
  }

  Shape weight_shape(const std::vector<Shape>& inputs) const {
    return {std::ssize(inputs), per_channel_ ? inputs[0][1] : 1};
  }

  Mix mix(const Context& c) const {
    const Tensor& weights = c.weights[0];
    return {weights.data, weights.shape[0], weights.shape[1], normalization_};
  }

  void carry(const Context& c, Index bottom, const Tensor& from, bool adds,
             const Tensor& to) const {
    const float* factors = weighted_ ? c.saved[0].data + bottom * c.weights[0].shape[1] : nullptr;
    for_each_place(
        c.device, Images(to.shape, c.layout),
        CarryChannels{{from.shape, c.layout}, from.data, factors, per_channel_, adds, to.data});
  }

  void add_weight_gradients(const Context& c) const {
    const Tensor& dy = c.output_gradients[0];
    const Images top(dy.shape, c.layout);
    const Index planes = top.images * top.channels;
    float* products = c.scratch[0].data;
    for (Index i = 0; i < std::ssize(c.inputs); ++i) {
      parallel_for<plane_product>(c.device, Tasks{planes}, top, dy.data,
                                  Images(c.inputs[i].shape, c.layout), c.inputs[i].data,
                                  products + i * planes);
    }
    parallel_for<mix_gradient>(c.device, Tasks{c.weights[0].count()}, mix(c), c.saved[0].data,
                               products, planes, c.weight_gradients[0].data);
  }

  bool weighted_ = false;
  bool per_channel_ = false;
  MixNorm normalization_ = MixNorm::kNone;
};

const RegisterLayer<DarknetShortcut> kDarknetShortcut(
    {.name = "DarknetShortcut",
     .summary = "Adds to the first bottom the channels that each other one has in common with it, "
                "and can learn a weight for each.",
     .inputs = {2, Arity::kAny},
     .options = {"shortcut_param"},
     .schema = R"(
  enum Weights { NO_WEIGHTS = 0; PER_BOTTOM = 1; PER_CHANNEL = 2; }
  enum Normalization { NONE = 0; RELU = 1; SOFTMAX = 2; }
  optional Weights weights = 1 [default = NO_WEIGHTS];  // Which factors are learnt.
  // What the weights go through before they are divided by their sum and 1e-4.
  optional Normalization normalization = 2 [default = NONE];)",
     .wire_number = 7022,
     .cases = [](Cases& c) {
       const std::vector addends = {normal({2, 3, 2, 3}), normal({2, 2, 2, 3}),
                                    normal({2, 5, 2, 3})};
       c.add("other_channels", "", addends);
       c.add("weighted", "weights: PER_BOTTOM", addends);
       c.add("relu", "weights: PER_CHANNEL normalization: RELU", addends);
       c.add("softmax", "weights: PER_BOTTOM normalization: SOFTMAX", addends);
     }});

}  // namespace
}  // namespace lungo

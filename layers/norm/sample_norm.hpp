// Normalisation by a sample's own statistics. Each group of neighbouring lines has one mean and one
// variance.
#pragma once

#include <fmt/core.h>

#include <tuple>

#include "layers/layer_file.hpp"
#include "layers/norm/line_sums.hpp"

namespace lungo::sample_norm {

// The input, and each line's statistics. Where the mean dwarfs the spread, a float cannot hold it
// closely enough, so it is a pivot and a remainder.
struct Standardized {
  LUNGO_KERNEL float operator[](LinePlace at) const {
    return (x[at.index] - pivots[at.line] - remainders[at.line]) * inverse_deviations[at.line];
  }

  const float* x;
  float* pivots;
  float* remainders;
  float* inverse_deviations;
};

// Either may be null.
struct Affine {
  LUNGO_KERNEL float scale(Index i) const { return scales != nullptr ? scales[i] : 1; }
  LUNGO_KERNEL float bias(Index i) const { return biases != nullptr ? biases[i] : 0; }

  float* scales = nullptr;
  float* biases = nullptr;
};

struct PivotTerms {
  LUNGO_KERNEL Pair operator()(LinePlace at) const { return {x[at.index]}; }
  const float* x;
};

struct SpreadTerms {
  LUNGO_KERNEL Pair operator()(LinePlace at) const {
    const float distance = input.x[at.index] - input.pivots[at.line];
    return {distance, distance * distance};
  }
  Standardized input;
};

// The means of the sums over the group that starts at this line, each times its line's scale.
template <typename View>
LUNGO_KERNEL LineTotal group_means(Index first, const View& lines, LineSums sums, Affine affine) {
  LineTotal total;
  for (Index line = first; line < first + lines.group; ++line)
    sums.add(line, affine.scales != nullptr ? affine.scales[line % lines.weights] : 1, total);
  const double share = 1 / static_cast<double>(lines.group * lines.length);
  return {total.first * share, total.second * share};
}

LUNGO_KERNEL void give_group(Index first, Index count, double value, float* of_lines) {
  for (Index line = first; line < first + count; ++line) of_lines[line] = static_cast<float>(value);
}

template <typename View>
LUNGO_KERNEL void store_group_means(Index group, const View& lines, LineSums sums, Affine affine,
                                    float* firsts, float* seconds) {
  const Index first = group * lines.group;
  const LineTotal means = group_means(first, lines, sums, affine);
  give_group(first, lines.group, means.first, firsts);
  give_group(first, lines.group, means.second, seconds);
}

template <typename View>
LUNGO_KERNEL void store_spread(Index group, const View& lines, LineSums sums, float epsilon,
                               Standardized input) {
  const Index first = group * lines.group;
  const LineTotal means = group_means(first, lines, sums, {});
  const double variance = std::max(means.second - means.first * means.first, 0.0);
  give_group(first, lines.group, means.first, input.remainders);
  give_group(first, lines.group, 1 / std::sqrt(variance + epsilon), input.inverse_deviations);
}

struct WriteNormalized {
  LUNGO_KERNEL void operator()(LinePlace at) const {
    y[at.index] = input[at] * affine.scale(at.weight) + affine.bias(at.weight);
  }

  Standardized input;
  Affine affine;
  float* y;
};

struct NormGradientTerms {
  LUNGO_KERNEL Pair operator()(LinePlace at) const {
    const float gradient = dy[at.index] * affine.scale(at.weight);
    return {gradient, gradient * input[at]};
  }
  // For sum_channels across the lines, whose positions they are.
  LUNGO_KERNEL Pair operator()(ValueIndex at, Index step) const {
    return (*this)({at.index, at.pixel, step});
  }

  Standardized input;
  Affine affine;
  const float* dy;
};

struct WriteNormGradient {
  LUNGO_KERNEL void operator()(LinePlace at) const {
    dx[at.index] = (terms(at).first - means[at.line] - terms.input[at] * mean_products[at.line]) *
                   terms.input.inverse_deviations[at.line];
  }

  NormGradientTerms terms;
  const float* means;
  const float* mean_products;
  float* dx;
};

template <bool PerLine>
class SampleNorm : public Layer {
 public:
  using View = Lines<PerLine>;

  void reserve(Reservation& r) const override {
    const View lines = lines_of(r.inputs[0], r.layout);
    r.saved = {lines.count(), lines.count(), lines.count()};
    r.forward_scratch = {2 * lines.count() * LineSums::parts_of(r.device, lines)};
    r.backward_scratch = {r.forward_scratch[0], lines.count(), lines.count()};
    r.backward_reads({0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    if (c.inputs[0].count() == 0) return;
    const View lines = lines_of(c.inputs[0].shape, c.layout);
    const Standardized input = input_of(c);
    store_means(c, lines, sum_lines(c, lines, PivotTerms{input.x}), {}, input.pivots,
                input.remainders);
    parallel_for<store_spread<View>>(c.device, Tasks{lines.count() / lines.group}, lines,
                                     sum_lines(c, lines, SpreadTerms{input}), epsilon_, input);
    for_each_place(c.device, lines,
                   WriteNormalized{input, affine_of(c.weights), c.outputs[0].data});
  }

 protected:
  explicit SampleNorm(const Params& params) : epsilon_(params.get<float>("eps")) {
    if (!(epsilon_ >= 0))
      throw Error(params.where("eps"), "its `eps` is below 0", "leave it out, for 1e-5");
    const bool affine = params.get<bool>("affine");
    const bool has_bias = params.get<bool>("bias_term");
    if (!affine && has_bias && params.has("bias_term")) {
      throw Error(params.where("bias_term"), "it has a `bias_term`, but is not `affine`",
                  "remove one of the two, and add a Bias layer for a bias alone");
    }
    for (const auto& [field, is_learnt, value] :
         {std::tuple{"scale_filler", affine, 1.0F}, {"bias_filler", affine && has_bias, 0.0F}}) {
      if (is_learnt) {
        fillers_.push_back(params.has(field) ? Filler(params.child(field)) : Filler(value));
      } else if (params.has(field)) {
        throw Error(params.where(field), fmt::format("its `{}` has no weight to fill", field),
                    "remove it, or leave `affine` and `bias_term` true");
      }
    }
  }

  virtual View lines_of(const Shape& shape, Layout layout) const = 0;

  void declare_with_weights(Declaration& d, const Shape& shape) const {
    for (const Filler& filler : fillers_) d.weight(shape, filler);
    d.output(d.inputs[0]);
    d.flops = 8 * static_cast<double>(d.inputs[0].count());
  }

  static Standardized input_of(const Context& c) {
    return {c.inputs[0].data, c.saved[0].data, c.saved[1].data, c.saved[2].data};
  }
  static Affine affine_of(std::span<const Tensor> tensors) {
    return {tensors.empty() ? nullptr : tensors[0].data,
            tensors.size() < 2 ? nullptr : tensors[1].data};
  }
  static NormGradientTerms gradient_terms(const Context& c, const Affine& affine) {
    return {input_of(c), affine, c.output_gradients[0].data};
  }

  // `lacking` is the scale, if the sums were taken without it.
  static void write_gradient(const Context& c, const View& lines, const LineSums& sums,
                             const Affine& lacking) {
    store_means(c, lines, sums, lacking, c.scratch[1].data, c.scratch[2].data);
    for_each_place(c.device, lines,
                   WriteNormGradient{gradient_terms(c, affine_of(c.weights)), c.scratch[1].data,
                                     c.scratch[2].data, c.input_gradients[0].data});
  }

  Wire standardize(const Wire& x, const Ints& axes) const {
    const auto mean = [&](const Wire& of) { return op("ReduceMean", {of}, {{"axes", axes}}); };
    const Wire centred = x - mean(x);
    const Wire squares = op("Pow", {centred, x.builder->scalar(2)});  // As runtimes match it.
    return centred / op("Sqrt", {mean(squares) + epsilon_});
  }
  // The weights cover the bottom's axes from `first` up to `last`.
  static void give_affine(const Translation& t, Wire y, int first, int last) {
    const Shape& x = t.bottom_shape();
    const Shape shape = x.slice(first, last).append(Shape(Ints(x.rank() - last, 1)));
    if (t.weights() > 0) y = y * t.weight(0, shape);
    t.give(t.weights() > 1 ? y + t.weight(1, shape) : y);
  }

 private:
  static void store_means(const Context& c, const View& lines, const LineSums& sums,
                          const Affine& affine, float* firsts, float* seconds) {
    parallel_for<store_group_means<View>>(c.device, Tasks{lines.count() / lines.group}, lines, sums,
                                          affine, firsts, seconds);
  }

  float epsilon_;
  std::vector<Filler> fillers_;
};

inline constexpr const char* kSampleNormFields = R"(
  optional float eps = 3 [default = 1e-05];  // Added to the variance.
  optional bool affine = 4 [default = true];  // Learns a scale, and with `bias_term` a bias.
  optional bool bias_term = 5 [default = true];  // Learns a bias, if it is `affine`.
  optional FillerParameter scale_filler = 6;  // The first scale. By default 1.
  optional FillerParameter bias_filler = 7;  // The first bias. By default 0.)";

}  // namespace lungo::sample_norm

// Normalisation by a sample's own statistics. A tensor is seen as lines of values, and each group
// of neighbouring lines has one mean and one variance.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <tuple>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

struct LinePlace {
  Index index;
  Index line;
  Index weight;
};

// Outer x length x inner in memory, so a line is a row if `inner` is 1, and otherwise a column.
// With `PerLine` a line is one channel of a sample, and has one weight. Without, each step has one.
template <bool PerLine>
struct Lines {
  constexpr Index count() const { return outer * inner; }
  constexpr LinePlace in_row(Index row, Index step) const {
    return {row * length + step, row, PerLine ? row % weights : step};
  }
  constexpr LinePlace in_column(Index block, Index step, Index column) const {
    return {(block * length + step) * inner + column, block * inner + column,
            PerLine ? column : step};
  }

  Index outer;
  Index length;
  Index inner;
  Index weights;
  Index group = 1;  // How many lines share their statistics.
};

template <typename View, typename Function>
LUNGO_KERNEL void visit_row(Index row, Index step, const View& lines, const Function& function) {
  function(lines.in_row(row, step));
}

template <typename View, typename Function>
LUNGO_KERNEL void visit_columns(Index row, Index column, const View& lines,
                                const Function& function) {
  function(lines.in_column(row / lines.length, row % lines.length, column));
}

template <typename View, typename Function>
void for_each_place(Device& device, const View& lines, const Function& function) {
  if (lines.inner == 1) {
    parallel_for<visit_row<View, Function>>(device, Grid{lines.outer, lines.length}, lines,
                                            function);
  } else {
    parallel_for<visit_columns<View, Function>>(
        device, Grid{lines.outer * lines.length, lines.inner}, lines, function);
  }
}

struct LineTotal {
  double first = 0;
  double second = 0;
};

// Each line is summed in parts, which are short enough for floats and keep a GPU's threads busy.
struct LineSums {
  template <typename View>
  static Index parts_of(const Device& device, const View& lines) {
    if (device.is_gpu()) return std::max<Index>(std::lround(std::sqrt(lines.length)), 1);
    return std::max<Index>(divide_up(lines.length, 512), 1);
  }

  LUNGO_KERNEL void add(Index line, double factor, LineTotal& total) const {
    for (Index part = line * parts; part < (line + 1) * parts; ++part) {
      total.first += factor * pairs[part].first;
      total.second += factor * pairs[part].second;
    }
  }

  Index parts;
  Pair* pairs;
};

// For the CPU, with a sum for each lane of a vector.
template <typename View, typename Term>
LUNGO_KERNEL void sum_row_part(Index task, const View& lines, const Term& term, LineSums sums) {
  constexpr Index kLanes = 32;
  const Index row = task / sums.parts;
  const Index size = divide_up(divide_up(lines.length, sums.parts), kLanes) * kLanes;
  const Index begin = task % sums.parts * size;
  const Index end = std::min(begin + size, lines.length);
  std::array<float, kLanes> firsts{};
  std::array<float, kLanes> seconds{};
  Index step = begin;
  for (; step + kLanes <= end; step += kLanes) {
    LUNGO_INDEPENDENT
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Pair pair = term(lines.in_row(row, step + lane));
      firsts[lane] += pair.first;
      seconds[lane] += pair.second;
    }
  }
  Pair total;
  for (; step < end; ++step) {
    const Pair pair = term(lines.in_row(row, step));
    total.first += pair.first;
    total.second += pair.second;
  }
  for (Index lane = 0; lane < kLanes; lane += 4) {
    total.first += (firsts[lane] + firsts[lane + 1]) + (firsts[lane + 2] + firsts[lane + 3]);
    total.second += (seconds[lane] + seconds[lane + 1]) + (seconds[lane + 2] + seconds[lane + 3]);
  }
  sums.pairs[task] = total;
}

template <typename View, typename Term>
struct SumColumnParts {
  template <int Most>
  LUNGO_KERNEL void run(Index task, Index first, Index count) const {
    constexpr bool kInterleave = Most == 1;  // Neighbouring GPU threads read neighbouring values.
    std::array<float, Most> firsts;
    std::array<float, Most> seconds;
    for (Index i = 0; i < count; ++i) firsts[i] = seconds[i] = 0;

    const Index block = task / sums.parts;
    const Index part = task % sums.parts;
    const Index size = divide_up(lines.length, sums.parts);
    const Index begin = kInterleave ? part : part * size;
    const Index end = kInterleave ? lines.length : std::min(begin + size, lines.length);
    LUNGO_UNROLL_ON_GPU
    for (Index step = begin; step < end; step += kInterleave ? sums.parts : 1) {
      LUNGO_INDEPENDENT
      for (Index i = 0; i < count; ++i) {
        const Pair pair =
            term(kInterleave && lines.inner == 1 ? lines.in_row(block, step)
                                                 : lines.in_column(block, step, first + i));
        firsts[i] += pair.first;
        seconds[i] += pair.second;
      }
    }
    for (Index i = 0; i < count; ++i)
      sums.pairs[(block * lines.inner + first + i) * sums.parts + part] = {firsts[i], seconds[i]};
  }

  View lines;
  Term term;
  LineSums sums;
};

template <typename View, typename Term>
LineSums sum_lines(const Context& c, const View& lines, const Term& term) {
  const LineSums sums{LineSums::parts_of(c.device, lines),
                      reinterpret_cast<Pair*>(c.scratch[0].data)};
  const Index tasks = lines.outer * sums.parts;
  if (lines.inner == 1 && !c.device.is_gpu()) {
    detail::cpu_for<sum_row_part<View, Term>>(c.device, Tasks{tasks}, lines, term, sums);
  } else {
    for_each_channel_run(c.device, {tasks, lines.inner, 1}, Layout::kChannelsLast,
                         SumColumnParts<View, Term>{lines, term, sums});
  }
  return sums;
}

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

const std::string kSampleNormFields = R"(
  optional float eps = 3 [default = 1e-05];  // Added to the variance.
  optional bool affine = 4 [default = true];  // Learns a scale, and with `bias_term` a bias.
  optional bool bias_term = 5 [default = true];  // Learns a bias, if it is `affine`.
  optional FillerParameter scale_filler = 6;  // The first scale. By default 1.
  optional FillerParameter bias_filler = 7;  // The first bias. By default 0.)";

class LayerNorm : public SampleNorm<false> {
 public:
  explicit LayerNorm(const LayerSpec& spec) : LayerNorm(spec.params.child("layer_norm_param")) {}

  void declare(Declaration& d) const override {
    const auto [first, last] = axes_of(d.inputs[0]);
    declare_with_weights(d, d.inputs[0].slice(first, last));
    if (first == 1 && last == 2) d.layouts = Layouts::kAny;
    d.samples_apart = first > 0;
  }

  void reserve(Reservation& r) const override {
    SampleNorm::reserve(r);
    r.backward_scratch.push_back(sum_scratch_floats(r.device, view_of(r.inputs[0], r.layout)));
  }

  void backward(const Context& c) const override {
    if (c.inputs[0].count() == 0) return;
    const Affine gradients = affine_of(c.weight_gradients);
    if (gradients.scales != nullptr || gradients.biases != nullptr) {
      sum_channels(c.device, view_of(c.inputs[0].shape, c.layout), gradient_terms(c, {}),
                   AddSumsTo{gradients.biases, gradients.scales}, c.scratch[3]);
    }
    if (!c.input_gradients[0]) return;
    const View lines = lines_of(c.inputs[0].shape, c.layout);
    write_gradient(c, lines, sum_lines(c, lines, gradient_terms(c, affine_of(c.weights))), {});
  }

  void to_onnx(const Translation& t) const {
    const auto [first, last] = axes_of(t.bottom_shape());
    give_affine(t, standardize(t.bottom(), axes_between(first, last)), first, last);
  }

 private:
  explicit LayerNorm(const Params& params)
      : SampleNorm(params),
        axis_(params),
        axes_(params.get<int>("num_axes")),
        where_(params.where("num_axes")) {}

  std::pair<int, int> axes_of(const Shape& shape) const {
    const int first = axis_.of(shape);
    if (axes_ == -1) return {first, shape.rank()};
    if (axes_ < 1 || axes_ > shape.rank() - first) {
      throw Error(where_,
                  fmt::format("it cannot normalise {} axes of shape {} from axis {} on", axes_,
                              shape.str(), first),
                  fmt::format("choose a `num_axes` from 1 to {}, or -1 for all that follow",
                              shape.rank() - first));
    }
    return {first, first + axes_};
  }
  ChannelView view_of(const Shape& shape, Layout layout) const {
    const auto [first, last] = axes_of(shape);
    return layout == Layout::kPlanar ? ChannelView::across(shape, first, last)
                                     : ChannelView::of(shape, layout);
  }
  View lines_of(const Shape& shape, Layout layout) const override {
    const ChannelView view = view_of(shape, layout);
    return {view.outer, view.channels, view.inner, view.channels};
  }

  Axis axis_;
  int axes_;
  Location where_;
};

const RegisterLayer<LayerNorm> kLayerNorm(
    {.name = "LayerNorm",
     .summary = "Gives the values along some axes mean 0 and variance 1, and then a scale and a "
                "bias in the shape of those axes. `axis: 1 num_axes: 1` takes the channels of "
                "each pixel, as ConvNeXt does.",
     .options = {"layer_norm_param"},
     .schema = R"(
  optional int32 axis = 1 [default = -1];  // The first axis that is normalised.
  optional int32 num_axes = 2 [default = -1];  // How many are, or -1 for all that follow.)" +
               kSampleNormFields,
     .cases = [](Cases& c) {
       c.add("tokens", "", {normal({2, 3, 37})});
       c.add("samples", "axis: 1 eps: 0.1", {normal({2, 3, 4, 5})});
       c.add("channels", "axis: 1 num_axes: 1", {normal({2, 7, 3, 4})});
       c.add("middle", "axis: 1 num_axes: 2 bias_term: false", {normal({2, 3, 4, 5})});
       c.add("no_weights", "affine: false", {normal({3, 9})});
     }});

// Each line's sums are all that its channel's weights need.
LUNGO_KERNEL void add_up_samples(Index channel, const Lines<true>& lines, LineSums sums,
                                 AddSumsTo add) {
  LineTotal total;
  for (Index line = channel; line < lines.count(); line += lines.weights) sums.add(line, 1, total);
  add(channel, total.first, total.second);
}

class GroupNorm : public SampleNorm<true> {
 public:
  explicit GroupNorm(const LayerSpec& spec) : GroupNorm(spec.params.child("group_norm_param")) {}

  void declare(Declaration& d) const override {
    d.require_rank(2);
    const Index channels = d.inputs[0][1];
    if (groups_ < 1 || channels % groups_ != 0) {
      throw Error(where_,
                  fmt::format("it cannot divide {} channels into {} groups", channels, groups_),
                  "choose a `group` that divides the number of channels");
    }
    declare_with_weights(d, {channels});
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void backward(const Context& c) const override {
    if (c.inputs[0].count() == 0) return;
    const View lines = lines_of(c.inputs[0].shape, c.layout);
    const LineSums sums = sum_lines(c, lines, gradient_terms(c, {}));
    const Affine gradients = affine_of(c.weight_gradients);
    if (gradients.scales != nullptr || gradients.biases != nullptr) {
      parallel_for<add_up_samples>(c.device, Tasks{lines.weights}, lines, sums,
                                   AddSumsTo{gradients.biases, gradients.scales});
    }
    if (c.input_gradients[0]) write_gradient(c, lines, sums, affine_of(c.weights));
  }

  void to_onnx(const Translation& t) const {
    const Wire groups = standardize(reshape(t.bottom(), {0, groups_, -1}), {2});
    give_affine(t, op("Reshape", {groups, op("Shape", {t.bottom()})}), 1, 2);
  }

 private:
  explicit GroupNorm(const Params& params)
      : SampleNorm(params), groups_(params.get<Index>("group")), where_(params.where("group")) {}

  View lines_of(const Shape& shape, Layout layout) const override {
    const Index channels = shape[1];
    if (layout == Layout::kPlanar)
      return {shape[0] * channels, shape.count(2), 1, channels, channels / groups_};
    return {shape[0], shape.count(2), channels, channels, channels / groups_};
  }

  Index groups_;
  Location where_;
};

const RegisterLayer<GroupNorm> kGroupNorm(
    {.name = "GroupNorm",
     .summary = "Gives each group of channels of each sample mean 0 and variance 1, and then each "
                "channel a scale and a bias.",
     .options = {"group_norm_param"},
     .schema = R"(
  optional uint32 group = 1 [default = 32];  // How many groups the channels form.)" +
               kSampleNormFields,
     .cases = [](Cases& c) {
       c.add("groups", "group: 3", {normal({2, 6, 5, 7})});
       c.add("one_group", "group: 1 eps: 0.1 bias_term: false", {normal({2, 3, 2, 3})});
       c.add("instances", "group: 4 affine: false", {normal({2, 4, 3, 3})});
       c.add("rows", "group: 2", {normal({3, 14})});
       c.add("five_axes", "group: 2", {normal({2, 4, 2, 3, 2})});
     }});

}  // namespace
}  // namespace lungo

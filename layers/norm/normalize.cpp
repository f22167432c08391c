#include <cmath>

#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {
namespace {

// One factor for each channel, or with a step of 0 the same for all.
struct Factors {
  constexpr float operator[](Index c) const { return values[c * step]; }

  const float* values;
  Index step;
};

LUNGO_KERNEL void sum_squares(Index position, ChannelView view, const float* x, float* sums) {
  const float* own = x + view.index(position, 0);
  float sum = 0;
  LUNGO_UNROLL_ON_GPU
  for (Index c = 0; c < view.channels; ++c) sum += own[c * view.inner] * own[c * view.inner];
  sums[position] = sum;
}

LUNGO_KERNEL void sum_products(Index position, ChannelView view, Factors factors, const float* x,
                               const float* dy, float* sums) {
  const Index first = view.index(position, 0);
  float sum = 0;
  LUNGO_UNROLL_ON_GPU
  for (Index c = 0; c < view.channels; ++c) {
    sum += factors[c] * dy[first + c * view.inner] * x[first + c * view.inner];
  }
  sums[position] = sum;
}

// Gives each of a sample's positions the total of them all.
LUNGO_KERNEL void share_total(Index sample, Index positions, float* sums) {
  float* own = sums + sample * positions;
  double total = 0;
  for (Index i = 0; i < positions; ++i) total += own[i];
  for (Index i = 0; i < positions; ++i) own[i] = static_cast<float>(total);
}

LUNGO_KERNEL void invert_root(Index position, float epsilon, float* sums) {
  sums[position] = 1 / std::sqrt(sums[position] + epsilon);
}

LUNGO_KERNEL void normalize(Index position, Index c, ChannelView view, Factors factors,
                            const float* inverse_norms, const float* x, float* y) {
  const Index i = view.index(position, c);
  y[i] = x[i] * inverse_norms[position] * factors[c];
}

LUNGO_KERNEL void to_unit_length(Index position, Index c, ChannelView view,
                                 const float* inverse_norms, const float* x, float* units) {
  const Index i = view.index(position, c);
  units[i] = x[i] * inverse_norms[position];
}

LUNGO_KERNEL void normalize_backward(Index position, Index c, ChannelView view, Factors factors,
                                     const float* inverse_norms, const float* projections,
                                     const float* units, const float* dy, float* dx) {
  const Index i = view.index(position, c);
  dx[i] = inverse_norms[position] * (factors[c] * dy[i] - units[i] * projections[position]);
}

class Normalize : public Layer {
 public:
  explicit Normalize(const LayerSpec& spec) : Normalize(spec.params.child("norm_param")) {}

  void declare(Declaration& d) const override {
    d.require_rank(2);
    d.weight(shared_ ? Shape{} : Shape{d.inputs[0][1]}, filler_);
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.flops = 4 * static_cast<double>(d.inputs[0].count());
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    const ChannelView view = ChannelView::of(r.inputs[0], r.layout);
    r.saved = {view.positions()};
    r.backward_scratch = {r.inputs[0].count(), view.positions(),
                          sum_scratch_floats(r.device, by_factor(view))};
    r.backward_reads({0});
  }

  void forward(const Context& c) const override {
    const ChannelView view = ChannelView::of(c.inputs[0].shape, c.layout);
    float* inverse_norms = c.saved[0].data;
    parallel_for<sum_squares>(c.device, Tasks{view.positions()}, view, c.inputs[0].data,
                              inverse_norms);
    spread(c, inverse_norms);
    parallel_for<invert_root>(c.device, view.positions(), epsilon_, inverse_norms);
    parallel_for<normalize>(c.device, Grid{view.positions(), view.channels}, view, factors(c),
                            inverse_norms, c.inputs[0].data, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const ChannelView view = ChannelView::of(c.inputs[0].shape, c.layout);
    const Grid values{view.positions(), view.channels};
    const float* dy = c.output_gradients[0].data;
    float* units = c.scratch[0].data;
    float* projections = c.scratch[1].data;
    parallel_for<to_unit_length>(c.device, values, view, c.saved[0].data, c.inputs[0].data, units);
    if (c.weight_gradients[0]) {
      add_channel_products(c.device, by_factor(view), dy, units, nullptr,
                           c.weight_gradients[0].data, c.scratch[2]);
    }
    if (!c.input_gradients[0]) return;
    parallel_for<sum_products>(c.device, Tasks{view.positions()}, view, factors(c), units, dy,
                               projections);
    spread(c, projections);
    parallel_for<normalize_backward>(c.device, values, view, factors(c), c.saved[0].data,
                                     projections, units, dy, c.input_gradients[0].data);
  }

  void to_onnx(const Translation& t) const {
    const Ints axes = axes_between(1, across_spatial_ ? t.bottom_shape().rank() : 2);
    const Wire squares = op("ReduceSumSquare", {t.bottom()}, {{"axes", axes}});
    t.give(t.bottom() / op("Sqrt", {squares + epsilon_}) * t.channel_weight(0));
  }

 private:
  explicit Normalize(const Params& params)
      : across_spatial_(params.get<bool>("across_spatial")),
        shared_(params.get<bool>("channel_shared")),
        epsilon_(params.get<float>("eps")),
        filler_(params.has("scale_filler") ? Filler(params.child("scale_filler")) : Filler(1)) {}

  Factors factors(const Context& c) const { return {c.weights[0].data, shared_ ? 0 : 1}; }

  ChannelView by_factor(const ChannelView& view) const {
    return shared_ ? ChannelView::whole(view.positions() * view.channels) : view;
  }

  void spread(const Context& c, float* sums) const {
    const Shape& shape = c.inputs[0].shape;
    if (across_spatial_) parallel_for<share_total>(c.device, Tasks{shape[0]}, shape.count(2), sums);
  }

  bool across_spatial_;
  bool shared_;
  float epsilon_;
  Filler filler_;
};

const RegisterLayer<Normalize> kNormalize(
    {.name = "Normalize",
     .summary = "Divides each position, or each sample, by its L2 norm, and scales the channels.",
     .options = {"norm_param"},
     .schema = R"(
  optional bool across_spatial = 1 [default = true];  // One norm for a sample, not a position.
  optional FillerParameter scale_filler = 2;  // The first scale. By default 1.
  optional bool channel_shared = 3 [default = true];  // One scale serves all channels.
  optional float eps = 4 [default = 1e-10];  // Added to the sum of squares.)",
     .cases = [](Cases& c) {
       c.add("positions", "across_spatial: false channel_shared: false", {normal({2, 6, 3, 4})});
       c.add("positions_shared", "across_spatial: false", {normal({2, 6, 3, 4})});
       c.add("samples", "channel_shared: false", {normal({2, 3, 4, 5})});
       c.add("vectors", "", {normal({3, 7})});
     }});

}  // namespace
}  // namespace lungo

#include <cmath>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// One value of each array for each group that is normalised by itself.
struct Statistics {
  LUNGO_KERNEL float divisor(Index group) const {
    return deviations == nullptr ? 1 : deviations[group] + epsilon;
  }

  float* means;
  float* deviations;  // Null if the variance is left as it is.
  float epsilon;
};

struct Values {
  LUNGO_KERNEL Pair operator()(Index i, Index /*group*/) const { return {x[i]}; }
  const float* x;
};

struct Squares {
  LUNGO_KERNEL Pair operator()(Index i, Index group) const {
    return {(x[i] - means[group]) * (x[i] - means[group])};
  }

  const float* x;
  const float* means;
};

struct StoreMean {
  LUNGO_KERNEL void operator()(Index group, double sum, double /*second*/) const {
    const auto mean = static_cast<float>(sum / static_cast<double>(size));
    results[group] = takes_root ? std::sqrt(mean) : mean;
  }

  Index size;
  bool takes_root;
  float* results;
};

struct Standardize {
  LUNGO_KERNEL void operator()(Index i, Index group) const {
    y[i] = (x[i] - statistics.means[group]) / statistics.divisor(group);
  }

  Statistics statistics;
  const float* x;
  float* y;
};

struct GradientTerms {
  LUNGO_KERNEL Pair operator()(Index i, Index /*group*/) const { return {dy[i], dy[i] * y[i]}; }

  const float* y;
  const float* dy;
};

struct InputGradient {
  LUNGO_KERNEL void operator()(Index i, Index group) const {
    const float deviation = statistics.deviations == nullptr ? 0 : statistics.deviations[group];
    const float tilt = deviation > 0 ? mean_products[group] / deviation : 0;
    dx[i] = (dy[i] - mean_gradients[group]) / statistics.divisor(group) - tilt * y[i];
  }

  Statistics statistics;
  const float* mean_gradients;
  const float* mean_products;
  const float* y;
  const float* dy;
  float* dx;
};

class Mvn : public Layer {
 public:
  explicit Mvn(const LayerSpec& spec) {
    const Params params = spec.params.child("mvn_param");
    divides_ = params.get<bool>("normalize_variance");
    first_axis_ = params.get<bool>("across_channels") ? 1 : 2;
    epsilon_ = params.get<float>("eps");
  }

  void declare(Declaration& d) const override {
    d.require_rank(first_axis_);
    std::vector<Index> dims = d.inputs[0].dims();
    if (dims.size() < 4) dims.resize(4, 1);  // As in Caffe.
    d.output(Shape(dims));
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override {
    const ChannelView groups = groups_of(r.inputs[0]);
    r.saved = {groups.channels, groups.channels};
    r.forward_scratch = {sum_scratch_floats(r.device, groups)};
    r.backward_scratch = {r.forward_scratch[0], 2 * groups.channels};
    r.backward_reads({}, {0});
    r.in_place = r.gradient_in_place = {0, 0};
  }

  void forward(const Context& c) const override {
    const ChannelView groups = groups_of(c.inputs[0].shape);
    const Statistics statistics = statistics_in(c);
    const float* x = c.inputs[0].data;
    sum_channels(c.device, groups, Values{x}, StoreMean{groups.inner, false, statistics.means},
                 c.scratch[0]);
    if (divides_) {
      sum_channels(c.device, groups, Squares{x, statistics.means},
                   StoreMean{groups.inner, true, statistics.deviations}, c.scratch[0]);
    }
    for_each_value(c.device, groups, Standardize{statistics, x, c.outputs[0].data});
  }

  void backward(const Context& c) const override {
    const ChannelView groups = groups_of(c.inputs[0].shape);
    const float* y = c.outputs[0].data;
    const float* dy = c.output_gradients[0].data;
    float* gradients = c.scratch[1].data;
    float* products = gradients + groups.channels;
    c.device.zero(gradients, 2 * groups.channels);
    sum_channels(c.device, groups, GradientTerms{y, dy},
                 AddSumsTo{gradients, products, 1 / static_cast<float>(groups.inner)},
                 c.scratch[0]);
    for_each_value(
        c.device, groups,
        InputGradient{statistics_in(c), gradients, products, y, dy, c.input_gradients[0].data});
  }

  void to_onnx(const Translation& t) const {
    const Ints axes = axes_between(first_axis_, t.bottom_shape().rank());
    if (axes.empty()) t.refuse("each of its groups has a single value");
    const auto mean = [&](const Wire& x) { return op("ReduceMean", {x}, {{"axes", axes}}); };
    const Wire centred = t.bottom() - mean(t.bottom());
    t.give(divides_ ? centred / (op("Sqrt", {mean(centred * centred)}) + epsilon_) : centred);
  }

 private:
  ChannelView groups_of(const Shape& shape) const {
    return ChannelView::across(shape, 0, first_axis_);
  }
  Statistics statistics_in(const Context& c) const {
    return {c.saved[0].data, divides_ ? c.saved[1].data : nullptr, epsilon_};
  }

  bool divides_;
  int first_axis_;
  float epsilon_;
};

const RegisterLayer<Mvn> kMvn(
    {.name = "MVN",
     .summary = "Gives each channel of each sample, or each whole sample, mean 0 and variance 1.",
     .options = {"mvn_param"},
     .schema = R"(
  optional bool normalize_variance = 1 [default = true];  // Divides by the standard deviation.
  optional bool across_channels = 2 [default = false];  // Takes each sample as a whole.
  optional float eps = 3 [default = 1e-09];  // Added to the standard deviation.)",
     .cases = [](Cases& c) {
       c.add("planes", "", {normal({2, 3, 4, 5})});
       c.add("samples", "across_channels: true", {normal({2, 3, 2, 3})});
       c.add("mean_alone", "normalize_variance: false", {normal({2, 3, 7})});
       c.add("epsilon", "eps: 0.3", {normal({2, 3, 2, 3})});
     }});

}  // namespace
}  // namespace lungo

#include "layers/norm/sample_norm.hpp"

namespace lungo::sample_norm {
namespace {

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
     .schema = std::string(R"(
  optional int32 axis = 1 [default = -1];  // The first axis that is normalised.
  optional int32 num_axes = 2 [default = -1];  // How many are, or -1 for all that follow.)") +
               kSampleNormFields,
     .cases = [](Cases& c) {
       c.add("tokens", "", {normal({2, 3, 37})});
       c.add("samples", "axis: 1 eps: 0.1", {normal({2, 3, 4, 5})});
       c.add("channels", "axis: 1 num_axes: 1", {normal({2, 7, 3, 4})});
       c.add("middle", "axis: 1 num_axes: 2 bias_term: false", {normal({2, 3, 4, 5})});
       c.add("no_weights", "affine: false", {normal({3, 9})});
     }});

}  // namespace
}  // namespace lungo::sample_norm

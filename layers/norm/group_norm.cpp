#include "layers/norm/sample_norm.hpp"

namespace lungo::sample_norm {
namespace {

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
     .schema = std::string(R"(
  optional uint32 group = 1 [default = 32];  // How many groups the channels form.)") +
               kSampleNormFields,
     .cases = [](Cases& c) {
       c.add("groups", "group: 3", {normal({2, 6, 5, 7})});
       c.add("one_group", "group: 1 eps: 0.1 bias_term: false", {normal({2, 3, 2, 3})});
       c.add("instances", "group: 4 affine: false", {normal({2, 4, 3, 3})});
       c.add("rows", "group: 2", {normal({3, 14})});
       c.add("five_axes", "group: 2", {normal({2, 4, 2, 3, 2})});
     }});

}  // namespace
}  // namespace lungo::sample_norm

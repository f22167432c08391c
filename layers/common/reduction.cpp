#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// What a value adds to its sum.
enum class Summand { kValue, kMagnitude, kSquare };

constexpr float slope_of(Summand summand, float x) {
  if (summand == Summand::kSquare) return 2 * x;
  return x > 0 ? 1.0F : (x < 0 ? -1.0F : 0.0F);
}

struct Term {
  LUNGO_KERNEL Pair operator()(Index i, Index /*c*/) const {
    if (summand == Summand::kSquare) return {x[i] * x[i]};
    return {summand == Summand::kMagnitude ? std::abs(x[i]) : x[i]};
  }

  Summand summand;
  const float* x;
};

struct Gradient {
  LUNGO_KERNEL void operator()(Index i, Index c) const {
    dx[i] = factor * dy[c] * (summand == Summand::kValue ? 1 : slope_of(summand, x[i]));
  }

  Summand summand;
  float factor;
  const float* x;
  const float* dy;
  float* dx;
};

class Reduction : public Layer {
 public:
  explicit Reduction(const LayerSpec& spec) : axis_(spec.params.child("reduction_param")) {
    const Params params = spec.params.child("reduction_param");
    const auto operation = params.get<std::string>("operation");
    if (operation == "ASUM") summand_ = Summand::kMagnitude;
    if (operation == "SUMSQ") summand_ = Summand::kSquare;
    averages_ = operation == "MEAN";
    coefficient_ = params.get<float>("coeff");
  }

  void declare(Declaration& d) const override {
    d.output(d.inputs[0].slice(0, axis_.of(d.inputs[0])));
    d.samples_apart = axis_.of(d.inputs[0]) > 0;
  }

  void reserve(Reservation& r) const override {
    r.forward_scratch = {sum_scratch_floats(r.device, view_of(r.inputs[0]))};
    r.backward_reads(summand_ == Summand::kValue ? std::vector<int>{} : std::vector{0});
  }

  void forward(const Context& c) const override {
    const ChannelView view = view_of(c.inputs[0].shape);
    c.device.zero(c.outputs[0].data, view.channels);
    sum_channels(c.device, view, Term{summand_, c.inputs[0].data},
                 AddSumsTo{c.outputs[0].data, nullptr, factor_for(view)}, c.scratch[0]);
  }

  void backward(const Context& c) const override {
    const ChannelView view = view_of(c.inputs[0].shape);
    for_each_value(c.device, view,
                   Gradient{summand_, factor_for(view), c.inputs[0].data,
                            c.output_gradients[0].data, c.input_gradients[0].data});
  }

  void to_onnx(const Translation& t) const {
    const Wire rows = op("Flatten", {t.bottom()}, {{"axis", axis_.of(t.bottom_shape())}});
    t.give(t.shaped_as_top(reduced(rows) * coefficient_));
  }

 private:
  // ReduceSum alone takes its axes as an input.
  Wire reduced(const Wire& rows) const {
    if (summand_ == Summand::kValue && !averages_)
      return op("ReduceSum", {rows, rows.builder->ints({1})});
    const char* type = summand_ == Summand::kMagnitude ? "ReduceL1" : "ReduceSumSquare";
    return op(averages_ ? "ReduceMean" : type, {rows}, {{"axes", Ints{1}}});
  }

  // Each sum is a channel.
  ChannelView view_of(const Shape& input) const {
    return ChannelView::across(input, 0, axis_.of(input));
  }
  float factor_for(const ChannelView& view) const {
    return coefficient_ / static_cast<float>(averages_ ? std::max<Index>(view.inner, 1) : 1);
  }

  Axis axis_;
  Summand summand_ = Summand::kValue;
  bool averages_;
  float coefficient_;
};

const RegisterLayer<Reduction> kReduction(
    {.name = "Reduction",
     .summary = "The sum, mean, sum of magnitudes or sum of squares over all axes from `axis` on.",
     .options = {"reduction_param"},
     .schema = R"(
  enum ReductionOp { SUM = 1; ASUM = 2; SUMSQ = 3; MEAN = 4; }
  optional ReductionOp operation = 1 [default = SUM];  // ASUM adds magnitudes.
  optional int32 axis = 2 [default = 0];  // The first axis to reduce.
  optional float coeff = 3 [default = 1];  // Multiplies the result.)",
     .cases = [](Cases& c) {
       c.add("sum", "", {positive({2, 3, 4, 5})});
       c.add("mean", "operation: MEAN axis: 2 coeff: -2.5", {normal({2, 3, 4, 5})});
       c.add("magnitudes", "operation: ASUM axis: -1", {separated({3, 4, 5})});
       c.add("squares", "operation: SUMSQ axis: 1 coeff: 0.3", {normal({5, 3, 4})});
       c.add("single_values", "operation: SUMSQ axis: 1", {normal({7, 1})});
     }});

}  // namespace
}  // namespace lungo

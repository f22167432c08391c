// What Scale and Bias share: an operand that covers some neighbouring axes of a tensor, and is
// repeated along the others.
#pragma once

#include <fmt/core.h>

#include "device/elementwise.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// From `axis` and `num_axes`. The operand is the second bottom if there is one, or else a weight.
class Broadcast : public Layer {
 public:
  /// `usual` fills a weight that has no `filler`.
  Broadcast(const Params& params, int inputs, float usual)
      : filler_(params.has("filler") ? Filler(params.child("filler")) : Filler(usual)),
        axis_(params),
        axes_(params.get<int>("num_axes")),
        where_(params.where("num_axes")),
        from_input_(inputs == 2) {}

  void declare(Declaration& d) const override {
    const Shape shape = operand_shape(d.inputs);
    if (!from_input_) d.weight(shape, filler_);
    d.output(d.inputs[0]);
    if (per_channel()) d.layouts = Layouts::kAny;
    const int first = shape.rank() > 0 ? axis_.of(d.inputs[0]) : -1;
    d.scales_channels = !from_input_ && shape.rank() == 1 && first == 1;
    // A second bottom must have the batch too, and a weight must not.
    d.samples_apart = from_input_ == (first == 0);
  }

  void reserve(Reservation& r) const override {
    r.backward_scratch = {
        sum_scratch_floats(r.device, view(r.inputs[0], operand_shape(r.inputs), r.layout))};
    r.backward_reads({});
    r.in_place = r.gradient_in_place = {0, 0};
  }

 protected:
  bool from_input() const { return from_input_; }
  /// A weight for each channel, which works in either layout.
  bool per_channel() const { return !from_input_ && axis_.as_written() == 1 && axes_ == 1; }

  const Tensor& operand(const Context& c) const { return from_input_ ? c.inputs[1] : c.weights[0]; }
  ChannelView view(const Context& c) const {
    return view(c.inputs[0].shape, operand(c).shape, c.layout);
  }

  /// To be added to. It may be null.
  float* operand_gradient(const Context& c) const {
    const Tensor& gradient = from_input_ ? c.input_gradients[1] : c.weight_gradients[0];
    if (from_input_ && gradient) c.device.zero(gradient.data, gradient.count());
    return gradient.data;
  }

  /// Throws Error if the inputs do not fit.
  Shape operand_shape(const std::vector<Shape>& inputs) const {
    const Shape& x = inputs[0];
    if (from_input_ ? inputs[1].rank() == 0 : axes_ == 0) return {};
    const int first = axis_.of(x);
    int last = axes_ == -1 ? x.rank() : first + std::min(axes_, x.rank() + 1);
    if (from_input_) last = first + inputs[1].rank();
    if (from_input_ && (last > x.rank() || inputs[1] != x.slice(first, last))) {
      throw Error(fmt::format("shape {} does not match shape {} from axis {} on", inputs[1].str(),
                              x.str(), first),
                  "set `axis` to where the second bottom's axes start in the first");
    }
    if (last < first || last > x.rank()) {
      throw Error(where_,
                  fmt::format("shape {} has no {} axes from axis {} on", x.str(), axes_, first),
                  "lower `num_axes`, or make it -1 for all that follow");
    }
    return x.slice(first, last);
  }

  /// With the operand's axes as the channels.
  ChannelView view(const Shape& x, const Shape& operand, Layout layout) const {
    if (operand.rank() == 0) return ChannelView::whole(x.count());
    if (per_channel()) return ChannelView::of(x, layout);
    return ChannelView::across(x, axis_.of(x), axis_.of(x) + operand.rank());
  }

  /// Caffe lines an operand up from `axis` on, and ONNX from the last axis back.
  Wire lined_up_weight(const Translation& t, int weight) const {
    const Shape& shape = t.declared().weights[weight].shape;
    return t.weight(weight, shape.append(Shape(Ints(axes_after(t, shape).size(), 1))));
  }
  Wire lined_up_operand(const Translation& t) const {
    if (!from_input_) return lined_up_weight(t, 0);
    const Ints axes = axes_after(t, t.bottom_shape(1));
    return axes.empty() ? t.bottom(1) : unsqueeze(t.bottom(1), axes);
  }

 private:
  Ints axes_after(const Translation& t, const Shape& operand) const {
    const Shape& x = t.bottom_shape();
    return operand.rank() == 0 ? Ints{} : axes_between(operand.rank(), x.rank() - axis_.of(x));
  }

  Filler filler_;
  Axis axis_;
  int axes_;
  Location where_;
  bool from_input_;
};

}  // namespace lungo

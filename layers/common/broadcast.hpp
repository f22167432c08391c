// An operand that covers some neighbouring axes of a tensor, and is repeated along the others.
#pragma once

#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {

/// From `axis` and `num_axes`. The operand is the second bottom if there is one, or else a weight.
class Broadcast {
 public:
  Broadcast(const Params& params, int inputs)
      : axis_(params),
        axes_(params.get<int>("num_axes")),
        where_(params.where("num_axes")),
        from_input_(inputs == 2) {}

  bool from_input() const { return from_input_; }
  /// A weight for each channel, which works in either layout.
  bool per_channel() const { return !from_input_ && axis_.as_written() == 1 && axes_ == 1; }

  int axis_of(const Shape& x) const { return axis_.of(x); }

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

  /// A second bottom must have the batch too, and a weight must not.
  bool keeps_samples_apart(const Shape& x, const Shape& operand) const {
    return from_input_ == (operand.rank() > 0 && axis_.of(x) == 0);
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

  Axis axis_;
  int axes_;
  Location where_;
  bool from_input_;
};

}  // namespace lungo

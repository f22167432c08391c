#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// Takes one channel from each group in turn. With `groups` as the size of a group, it undoes that.
struct Interleave {
  LUNGO_KERNEL void operator()(Index i, Index c) const {
    const Index source = c % groups * (view.channels / groups) + c / groups;
    y[i] = x[i + (source - c) * view.inner];
  }

  ChannelView view;
  Index groups;
  const float* x;
  float* y;
};

class ShuffleChannel : public Layer {
 public:
  explicit ShuffleChannel(const LayerSpec& spec)
      : params_(spec.params.child("shuffle_channel_param")), groups_(params_.get<Index>("group")) {}

  void declare(Declaration& d) const override {
    d.require_rank(2);
    const Index channels = d.inputs[0][1];
    if (groups_ < 1 || channels % groups_ != 0) {
      throw Error(params_.where("group"),
                  fmt::format("it cannot divide {} channels into {} groups", channels, groups_),
                  fmt::format("choose a `group` that divides {}", channels));
    }
    d.output(d.inputs[0]);
    d.layouts = Layouts::kAny;
    d.samples_apart = true;
  }

  void reserve(Reservation& r) const override { r.backward_reads({}); }

  void forward(const Context& c) const override {
    const ChannelView view = ChannelView::of(c.inputs[0].shape, c.layout);
    for_each_value(c.device, view, Interleave{view, groups_, c.inputs[0].data, c.outputs[0].data});
  }

  void backward(const Context& c) const override {
    const ChannelView view = ChannelView::of(c.inputs[0].shape, c.layout);
    for_each_value(c.device, view,
                   Interleave{view, view.channels / groups_, c.output_gradients[0].data,
                              c.input_gradients[0].data});
  }

  void to_onnx(const Translation& t) const {
    const Wire grouped = reshape(t.bottom(), {0, groups_, t.bottom_size(1) / groups_, -1});
    t.give(t.shaped_as_top(transpose(grouped, {0, 2, 1, 3})));
  }

 private:
  Params params_;
  Index groups_;
};

const RegisterLayer<ShuffleChannel> kShuffleChannel(
    {.name = "ShuffleChannel",
     .summary = "Interleaves the channels of `group` groups, as in ShuffleNet.",
     .options = {"shuffle_channel_param"},
     .schema = R"(
  optional uint32 group = 1 [default = 1];  // How many groups the channels come in.)",
     .cases = [](Cases& c) {
       c.add("groups", "group: 3", {normal({2, 12, 2, 3})});
       c.add("rows", "group: 2", {normal({3, 10})});
     }});

}  // namespace
}  // namespace lungo

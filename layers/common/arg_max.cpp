#include <fmt/core.h>

#include <cmath>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// As in Caffe, the later class wins a tie.
struct Candidate {
  constexpr bool beats(const Candidate& other) const {
    return score > other.score || (score == other.score && index > other.index);
  }

  float score;
  Index index;
};

// `places` and `values` may each be null. Both are laid out as `ranks`.
LUNGO_KERNEL void rank_best(Index position, ChannelView view, ChannelView ranks, Index top_k,
                            const float* x, float* places, float* values) {
  Candidate previous{INFINITY, view.channels};
  for (Index rank = 0; rank < top_k; ++rank) {
    Candidate best{-INFINITY, -1};
    for (Index c = 0; c < view.channels; ++c) {
      const float score = x[view.index(position, c)];
      const Candidate candidate{std::isnan(score) ? -INFINITY : score, c};
      if (previous.beats(candidate) && candidate.beats(best)) best = candidate;
    }
    const Index to = ranks.index(position, rank);
    if (places != nullptr) places[to] = static_cast<float>(best.index);
    if (values != nullptr) values[to] = x[view.index(position, best.index)];
    previous = best;
  }
}

class ArgMax : public Layer {
 public:
  explicit ArgMax(const LayerSpec& spec)
      : params_(spec.params.child("argmax_param")),
        top_k_(params_.get<Index>("top_k")),
        gives_values_(params_.get<bool>("out_max_val")) {
    if (params_.has("axis")) axis_.emplace(params_);
  }

  void declare(Declaration& d) const override {
    d.require_rank(1);
    const Shape& input = d.inputs[0];
    const Index choices = view_of(input).channels;
    if (top_k_ < 1 || top_k_ > choices) {
      throw Error(params_.where("top_k"),
                  fmt::format("it cannot take the largest {} of {} values", top_k_, choices),
                  fmt::format("choose a `top_k` from 1 to {}", choices));
    }
    std::vector<Index> per_sample = {input[0], gives_values_ ? 2 : 1, top_k_};
    per_sample.resize(std::max(input.rank(), 3), 1);
    d.output(axis_ ? input.with(axis_->of(input), top_k_) : Shape(per_sample));
    d.inputs_without_gradient = {0};
    d.samples_apart = !axis_ || axis_->of(input) > 0;
  }

  void forward(const Context& c) const override {
    const ChannelView view = view_of(c.inputs[0].shape);
    // With an axis, the values replace the places. Without, they follow each sample's places.
    const bool both = gives_values_ && !axis_;
    float* y = c.outputs[0].data;
    float* places = both || !gives_values_ ? y : nullptr;
    float* values = gives_values_ ? y + (both ? top_k_ : 0) : nullptr;
    const ChannelView ranks{view.outer, both ? 2 * top_k_ : top_k_, view.inner};
    parallel_for<rank_best>(c.device, Tasks{view.positions()}, view, ranks, top_k_,
                            c.inputs[0].data, places, values);
  }

  // The later class wins a tie in Caffe and the earlier in ONNX, so the axis is turned round.
  void to_onnx(const Translation& t) const {
    const int axis = axis_ ? axis_->of(t.bottom_shape()) : 1;
    const Wire x = axis_ ? t.bottom() : op("Flatten", {t.bottom()}, {{"axis", 1}});
    const Index count = axis_ ? t.bottom_size(axis) : t.bottom_shape().count(1);
    Builder& b = t.builder();
    const Wire turned =
        op("Slice", {x, b.ints({-1}), b.ints({-count - 1}), b.ints({axis}), b.ints({-1})});
    const Highest best = highest(turned, top_k_, axis);
    const Wire places = cast(b.index(count - 1) - best.places, deploy::Type::kFloat);
    if (axis_) return t.give(gives_values_ ? best.values : places);
    t.give(t.shaped_as_top(gives_values_ ? concat({places, best.values}, 1) : places));
  }

 private:
  ChannelView view_of(const Shape& input) const {
    if (!axis_) return ChannelView::across(input, 1, input.rank());
    return ChannelView::across(input, axis_->of(input), axis_->of(input) + 1);
  }

  Params params_;
  std::optional<Axis> axis_;
  Index top_k_;
  bool gives_values_;
};

const RegisterLayer<ArgMax> kArgMax(
    {.name = "ArgMax",
     .summary = "Finds the largest `top_k` values of each sample, or along `axis`.",
     .options = {"argmax_param"},
     .schema = R"(
  // Gives the values too or, with `axis`, in place of their places.
  optional bool out_max_val = 1 [default = false];
  optional uint32 top_k = 2 [default = 1];  // How many to find.
  optional int32 axis = 3;  // The axis to search. By default, each whole sample.)",
     .has_gradient = false,
     .cases = [](Cases& c) {
       c.add("best", "", {normal({5, 7})});
       c.add("top_k", "top_k: 3", {normal({2, 3, 4, 5})});
       c.add("values", "top_k: 4 out_max_val: true", {normal({3, 4})});
       c.add("axis", "axis: 1 top_k: 2", {normal({2, 5, 3, 4})});
       c.add("axis_values", "axis: -2 top_k: 2 out_max_val: true", {normal({2, 5, 3, 4})});
       c.add("ties", "top_k: 5", {labels({7, 9}, 3)});
     }});

}  // namespace
}  // namespace lungo

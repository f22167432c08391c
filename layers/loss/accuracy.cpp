#include "layers/loss/class_labels.hpp"

namespace lungo {
namespace {

// As in Caffe 1.0, the later class wins a tie. A score that is not a number never makes a hit.
LUNGO_KERNEL void judge(Index position, ChannelView view, const float* scores, const float* labels,
                        IgnoredLabel ignored, Index top_k, Terms terms) {
  const Index label = ignored.class_of(labels[position], view.channels);
  Index ahead = 0;
  for (Index c = 0; label >= 0 && c < view.channels; ++c) {
    const float score = scores[view.index(position, c)];
    const float own = scores[view.index(position, label)];
    if (!(c > label ? score < own : score <= own)) ++ahead;
  }
  terms.values[position] = label >= 0 && ahead < top_k ? 1 : 0;
  terms.counts[position] = label >= 0 ? 1 : 0;
}

LUNGO_KERNEL void judge_class(Index c, ChannelView view, const float* labels, IgnoredLabel ignored,
                              const float* hits, float* accuracy, float* counts) {
  Index right = 0;
  Index seen = 0;
  for (Index position = 0; position < view.positions(); ++position) {
    if (ignored.class_of(labels[position], view.channels) != c) continue;
    right += static_cast<Index>(hits[position]);
    ++seen;
  }
  accuracy[c] = static_cast<float>(right) / static_cast<float>(std::max<Index>(seen, 1));
  counts[c] = static_cast<float>(seen);
}

class Accuracy : public Layer {
 public:
  explicit Accuracy(const LayerSpec& spec)
      : params_(spec.params.child("accuracy_param")),
        axis_(params_),
        ignored_(params_),
        top_k_(params_.get<Index>("top_k")),
        per_class_(spec.outputs == 2) {}

  void declare(Declaration& d) const override {
    const ChannelView view = classes_along(axis_, d.inputs[0]);
    if (top_k_ < 1 || top_k_ > view.channels) {
      throw Error(params_.where("top_k"),
                  fmt::format("it cannot take the best {} of {} classes", top_k_, view.channels),
                  "choose a `top_k` from 1 to the number of classes");
    }
    declare_labels(d, view, ignored_);
    d.inputs_without_gradient.push_back(0);
    d.output({});
    d.terms = view.positions();
    if (per_class_) d.outputs.push_back({.shape = {view.channels}, .counted = true});
    d.samples_apart = axis_.of(d.inputs[0]) > 0;
  }

  void forward(const Context& c) const override {
    const ChannelView view = classes_along(axis_, c.inputs[0].shape);
    parallel_for<judge>(c.device, Tasks{view.positions()}, view, c.inputs[0].data, c.inputs[1].data,
                        ignored_, top_k_, c.terms);
    if (!per_class_) return;
    parallel_for<judge_class>(c.device, Tasks{view.channels}, view, c.inputs[1].data, ignored_,
                              c.terms.values, c.outputs[1].data, c.counts[1].data);
  }

 private:
  Params params_;
  Axis axis_;
  IgnoredLabel ignored_;
  Index top_k_;
  bool per_class_;
};

const RegisterLayer<Accuracy> kAccuracy(
    {.name = "Accuracy",
     .summary = "How often the label is among the best `top_k` scores, overall and for each class.",
     .inputs = {2},
     .outputs = {1, 2},
     .options = {"accuracy_param"},
     .schema = R"(
  optional uint32 top_k = 1 [default = 1];  // How many of the best scores may be right.
  optional int32 axis = 2 [default = 1];  // The axis of the classes.
  optional int32 ignore_label = 3;  // A label that is not counted.)",
     .has_gradient = false,
     .role = LayerRole::kAccuracy,
     .cases = [](Cases& c) {
       c.add("best", "", {normal({23, 3}), labels({23}, 3)});
       c.add("top_k", "top_k: 3", {normal({23, 7}), labels({23, 1}, 7)});
       c.add("ignored", "ignore_label: -1", {normal({2, 3, 4, 5}), labels({2, 1, 4, 5}, 3, -1)});
       c.add("axis", "axis: -1", {normal({5, 7, 3}), labels({5, 7}, 3)});
       c.add("each_class", "ignore_label: 1", {normal({41, 4}), labels({41}, 4, 1)}, 2);
       c.add("ties", "top_k: 2", {labels({41, 4}, 2), labels({41}, 4)});
     }});

}  // namespace
}  // namespace lungo

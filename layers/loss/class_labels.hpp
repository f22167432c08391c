// What the layers that compare scores with class numbers have in common.
#pragma once

#include <fmt/core.h>

#include "layers/layer_file.hpp"
#include "lungo/channels.hpp"

namespace lungo {

/// A `params.ignore_label`, in a form that a kernel can take.
struct IgnoredLabel {
  constexpr IgnoredLabel() = default;
  explicit IgnoredLabel(const Params& params)
      : given(params.has("ignore_label")), label(params.get<int>("ignore_label")) {}

  constexpr bool matches(float value) const { return given && value == static_cast<float>(label); }
  /// The class that a label names, or -1 if it is to be passed over.
  constexpr Index class_of(float value, Index classes) const {
    const bool in_range = value > -1 && value < static_cast<float>(classes);
    return in_range && !matches(value) ? static_cast<Index>(value) : -1;
  }

  bool given = false;
  int label = 0;
};

/// Scores with the classes along `axis`.
inline ChannelView classes_along(const Axis& axis, const Shape& scores) {
  return ChannelView::across(scores, axis.of(scores), axis.of(scores) + 1);
}

/// Scores with all axes but the first as the classes.
inline ChannelView classes_of_samples(const Shape& scores) {
  return ChannelView::across(scores, 1, scores.rank());
}

/// Declares input 1 as one label for each position of input 0.
inline void declare_labels(Declaration& d, const ChannelView& scores, const IgnoredLabel& ignored) {
  if (d.inputs[1].count() != scores.positions()) {
    throw Error(
        fmt::format("scores of shape {} need {} labels, and shape {} holds {}", d.inputs[0].str(),
                    scores.positions(), d.inputs[1].str(), d.inputs[1].count()),
        "give the scores first, and then one class number for each sample or pixel");
  }
  d.labels = {1, scores.channels, ignored.given ? std::optional(ignored.label) : std::nullopt};
  d.inputs_without_gradient.push_back(1);
}

}  // namespace lungo

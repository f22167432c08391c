// A layer's test cases, and a check that holds its backward pass to central differences.
//
//   const auto worst = check_gradients({"FocalLoss/soft", "focal_loss_param { gamma: 0.5 }",
//                                       {normal({4, 3}), labels({4}, 3)}});
//   assert(worst.error < kGradientTolerance);
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lungo/layer.hpp"

namespace lungo::verify {

/// An input's shape, and how its values are drawn.
struct Draw {
  enum class Kind { kNormal, kPositive, kSeparated, kLabels, kMarkers, kObjects };

  Shape shape;
  Kind kind = Kind::kNormal;
  Index classes = 0;
  std::optional<int> ignored;
  Index images = 1;

  /// For input `index` of `count`. Separated values stay apart from those of the other inputs.
  std::vector<float> values(Random random, int index = 0, int count = 1) const;
};

inline Draw normal(const Shape& shape) {
  return {shape};
}
/// From 0.5 to 1.5.
inline Draw positive(const Shape& shape) {
  return {shape, Draw::Kind::kPositive};
}
/// At least 0.1 from each other and 0.05 from zero, for layers with a kink or a maximum.
inline Draw separated(const Shape& shape) {
  return {shape, Draw::Kind::kSeparated};
}
/// Class numbers. Every third is `ignored`, if that is given.
inline Draw labels(const Shape& shape, Index classes, std::optional<int> ignored = {}) {
  return {shape, Draw::Kind::kLabels, classes, ignored};
}
/// For a recurrent layer's steps x streams: 0 in the first step and here and there, and
/// otherwise 1.
inline Draw markers(const Shape& shape) {
  return {shape, Draw::Kind::kMarkers};
}
/// Rows as AnnotatedData gives them: boxes around the middle, of each image in turn.
inline Draw objects(Index count, Index images, Index classes) {
  return {{1, 1, count, 8}, Draw::Kind::kObjects, classes, {}, images};
}

struct LayerCase {
  std::string name;     ///< "Convolution/grouped": the layer's type, and what sets the case apart.
  std::string options;  ///< What its `layer { }` holds besides a name, a type, bottoms and tops.
  std::vector<Draw> inputs;
  int tops = 1;
  Phase phase = Phase::kTrain;
  float step = 0.01F;  ///< How far a finite difference moves a value, each way.

  std::string type() const { return name.substr(0, name.find('/')); }
};

/// What a LayerType's `cases` adds to. A case's name starts with the type's by itself.
struct Cases {
  /// `options` goes inside the first of the type's `..._param` fields.
  LayerCase& add(std::string_view name, std::string_view options, const std::vector<Draw>& inputs,
                 int tops = 1, Phase phase = Phase::kTrain);
  /// `fields` goes straight into the `layer { }`.
  LayerCase& add_layer(std::string_view name, std::string_view fields,
                       const std::vector<Draw>& inputs, int tops = 1);

  const LayerType& type;
  std::vector<LayerCase>& all;
};

/// The worst pair of values.
struct Difference {
  /// Relative to the expected value or, if that is smaller, to the root mean square of its array.
  /// Infinite for a value that is not finite, and for an array that is missing or of another shape.
  double error = 0;
  std::string where;   ///< "gradient of x0, value 17: 0.25 instead of 0.5"
  Index compared = 0;  ///< How many pairs there were.
};

/// What a right gradient stays below, in float32. It is relative, however small the gradient is.
constexpr double kGradientTolerance = 2e-3;

/// Covers each input and weight that has a gradient; if none has, and the type `has_gradient`, the
/// error is infinite. It runs on the CPU, or on the GPU with this number. The type must be linked
/// in.
Difference check_gradients(const LayerCase& layer, std::optional<int> gpu = {});

}  // namespace lungo::verify

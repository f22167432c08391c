// A layer that hides its state and its shapes, as one written in Python does.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

/// Its outputs depend on data and have no bound, so they, and what is made of them, may outgrow the
/// plan. In a pass it is not declared again.
class Opaque {
 public:
  virtual ~Opaque() = default;
  /// Comes before `forward`, which then only has to write the outputs. Gives their shapes.
  virtual std::vector<Shape> compute(const Context& context) const = 0;
  /// In place of a filler's.
  virtual std::vector<float> first_values(int weight) const = 0;
};

}  // namespace lungo

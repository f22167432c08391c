// The weights of a model. Its nets share them.
#pragma once

#include "device/backend.hpp"
#include "graph/graph.hpp"

namespace lungo {

struct Weight {
  Declaration::Weight declared;
  std::vector<float> given;  ///< First values, in place of the filler's. Allocating uses them up.
  std::string layer;         ///< The first layer that uses it.
  Location where;
  std::uint64_t identity = 0;
  float lr_mult = 1;
  float decay_mult = 1;
  bool trained = false;  ///< It has a gradient, and the solver changes it.
  bool packed = false;   ///< Allocating leaves it in the device's own order.
  Index offset = 0;

  const Shape& shape() const { return declared.shape; }
};

/// All values lie in one buffer, with the trained ones first, and their gradients at the same
/// offsets in another. So one launch updates them all.
class Weights {
 public:
  WeightId add(Weight weight);
  Weight& operator[](WeightId id) { return weights_[id]; }
  const Weight& operator[](WeightId id) const { return weights_[id]; }
  int size() const { return static_cast<int>(weights_.size()); }

  /// The weight that an earlier net declared for the same layer and position.
  std::optional<WeightId> find(std::uint64_t identity) const;
  void also_known_as(std::uint64_t identity, WeightId id) { by_identity_[identity] = id; }

  /// Call once all nets are built.
  void lay_out();
  Index floats() const { return floats_; }
  Index trained_floats() const { return trained_floats_; }

  /// Allocates, and fills with first values. Gradients start at zero.
  void allocate(Backend& device, Random random);
  /// In place of that: takes over the memory of weights of the same shapes.
  void take_over(Weights&& other);
  /// Of sealed weights: the same values, which last while either has them.
  Weights shared();
  /// Those that `forward` keeps up to date, which lie together.
  Tensor statistics() const { return {values() + trained_floats_, {statistic_floats_}}; }
  Index statistic_floats() const { return statistic_floats_; }
  float* values() const { return values_.get(); }
  float* gradients() const { return gradients_.get(); }
  Tensor value(WeightId id) const;
  Tensor gradient(WeightId id) const;

 private:
  std::vector<Weight> weights_;
  std::map<std::uint64_t, WeightId> by_identity_;
  Index floats_ = 0;
  Index trained_floats_ = 0;
  Index statistic_floats_ = 0;
  Memory values_;
  Memory gradients_;
};

}  // namespace lungo

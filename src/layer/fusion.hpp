// How built-in layers take part in fusion. A chain is a head and the layers that follow it.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

/// The layers after the head, in the only order in which they can come.
struct Tail {
  std::optional<float> frozen_epsilon;  ///< A BatchNorm that uses its running statistics.
  bool normalized = false;              ///< By that, or by the head.
  bool scales = false;                  ///< A Scale, which needs `normalized`...
  bool shifts = false;                  ///< ...with a bias.
  bool adds = false;                    ///< An Eltwise. The other addend becomes input 1.
  float slope = 1;                      ///< A ReLU, which ends the chain.

  bool has_gradients = false;  ///< Some weight of these layers is trained.

  bool rectifies() const { return slope != 1; }
};

class Follower {
 public:
  virtual ~Follower() = default;
  /// Adds this layer to the tail, or returns false if it cannot come next.
  virtual bool join(Tail& tail) const = 0;
};

class Head {
 public:
  virtual ~Head() = default;
  virtual Tail empty_tail() const { return {}; }
  /// One layer that does the work of the chain, with the weights of all its layers in their order.
  /// Null if the head cannot take this tail.
  virtual std::unique_ptr<Layer> followed_by(const Tail& tail) const = 0;
};

}  // namespace lungo

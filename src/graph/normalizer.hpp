// What the net asks of the built-in layers that normalise by the statistics of a batch.
#pragma once

#include "graph/graph.hpp"

namespace lungo {

class Normalizer {
 public:
  virtual ~Normalizer() = default;
  /// Writes the output again, in one pass over memory, from the inputs and what `forward` saved. It
  /// changes nothing else, and has no scratch.
  virtual void repeat(const Context& context) const = 0;
  /// From now on, a batch is that of all these workers together.
  virtual void synchronize(int workers) = 0;
  /// The layer that borrows the ChannelSums of its input, or null if it measures no batch.
  virtual std::unique_ptr<Layer> reading_sums() const = 0;
};

inline bool is_normalizer(const Node& node) {
  return dynamic_cast<const Normalizer*>(node.layer.get()) != nullptr;
}

}  // namespace lungo

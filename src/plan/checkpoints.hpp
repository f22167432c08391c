// Cuts a net into segments, of which only the inputs are kept for the backward pass (Chen et al.,
// 2016). A chain of n layers then holds about the square root of n activations.
#pragma once

#include "plan/plan.hpp"

namespace lungo {

class Checkpoints {
 public:
  /// `dropped` are the values that are made again in any case.
  Checkpoints(const Graph& graph, const std::vector<Reservation>& needs,
              const std::vector<bool>& dropped);

  /// The values to drop, in the order in which they are made, so that one segment and the
  /// checkpoints before it hold about `most_floats`. It takes linear time.
  std::vector<ValueId> drops_for(Index most_floats) const;

 private:
  struct Droppable {
    ValueId id;
    Index floats;
    int maker;
    int last_reader;  // Counting those of what is made from it and is never kept.
  };

  int next_cut(int begin, Index room) const;

  std::vector<Droppable> droppable_;
  // Floats, for each node: of its outputs that backward reads, and of a cut just after it.
  std::vector<Index> made_;
  std::vector<Index> cut_;
};

}  // namespace lungo

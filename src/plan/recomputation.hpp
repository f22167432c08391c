// Chooses the activations that are made again in the backward pass, rather than kept for it.
#pragma once

#include "plan/plan.hpp"

namespace lungo {

/// A plan with its buffers placed. It always drops what costs next to nothing. While the arena is
/// above `most_floats` it drops more: one value at a time, or if that falls short, all but some
/// checkpoints. If that is not enough either, it gives its smallest.
Plan plan_within(const Graph& graph, Device& device, Index most_floats);

/// One that makes nothing again. On a GPU no pass over memory is next to nothing.
Plan plan_for_speed(const Graph& graph, Device& device);

/// A guess at how long the steps take, in operations.
struct Work {
  double forward = 0;
  double backward = 0;
  double recomputed = 0;

  double total() const { return forward + backward + recomputed; }
};
Work work_of(const Graph& graph, const Plan& plan);

}  // namespace lungo

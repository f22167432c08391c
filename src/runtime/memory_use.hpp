// What a model's plans come to in memory, for the whole process.
#pragma once

#include "runtime/model.hpp"

namespace lungo {

/// What does not depend on the plans.
struct Overhead {
  MemoryRoom room;
  Index solver_bytes = 0;

  /// Call it before anything is allocated or loaded for the model.
  static Overhead of(const Model& model, Index solver_bytes = 0);
};

/// In bytes, of the machine or of the GPU that the model is on.
struct MemoryUse {
  MemoryUse(const Model& model, const Overhead& overhead);

  Index program = 0;
  Index weights = 0;
  Index gradients = 0;
  Index solver = 0;
  Index arena = 0;  ///< Activations, their gradients and workspaces.
  Index kept = 0;   ///< Inputs and outputs.
  Index loading = 0;
  Index largest_blob = 0;  ///< It is there twice while a weights file is read.

  Index beside_arena() const { return program + weights + gradients + solver + kept + loading; }
  Index total() const { return std::max(beside_arena() + arena, program + weights + largest_blob); }
};

/// The parts, and then the layers that take most at the peak.
std::vector<std::string> memory_table(const Model& model, const MemoryUse& use);

}  // namespace lungo

// Where each buffer of a plan lies.
#pragma once

#include "device/backend.hpp"
#include "plan/plan.hpp"

namespace lungo {

/// In the arena, among the kept buffers or, once it has outgrown the plan, in memory of its own.
class BufferMemory {
 public:
  BufferMemory(const Graph& graph, const Plan& plan, Backend& device, float* arena);

  /// Null for kNoBuffer.
  float* address(BufferId id) const;
  Tensor tensor(BufferId id, const Shape& shape, DataType type, Layout layout) const;
  Index floats(BufferId id) const;
  /// A buffer that has to grow starts again as zeros.
  void make_room(BufferId id, Index needed);

 private:
  struct Grown {
    Memory memory;
    Index floats = 0;
  };

  const Plan& plan_;
  Backend& device_;
  float* arena_;
  Memory kept_;
  std::map<BufferId, Grown> grown_;
};

}  // namespace lungo

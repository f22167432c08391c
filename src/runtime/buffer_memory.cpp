#include "runtime/buffer_memory.hpp"

namespace lungo {

BufferMemory::BufferMemory(const Graph& graph, const Plan& plan, Backend& device, float* arena)
    : plan_(plan),
      device_(device),
      arena_(arena),
      kept_(device.allocate(plan.kept_floats,
                            "inputs and outputs" + largest_share(graph, plan, true))) {
  device.zero(kept_.get(), plan.kept_floats);
}

float* BufferMemory::address(BufferId id) const {
  if (id == kNoBuffer) return nullptr;
  if (const auto own = grown_.find(id); own != grown_.end()) return own->second.memory.get();
  const Buffer& buffer = plan_.buffers[id];
  return (buffer.kept ? kept_.get() : arena_) + buffer.offset;
}

Tensor BufferMemory::tensor(BufferId id, const Shape& shape, DataType type, Layout layout) const {
  Tensor tensor{nullptr, shape, type, layout};
  if (id == kNoBuffer) return tensor;
  const Buffer& buffer = plan_.buffers[id];
  const MutableValues whole(address(buffer.whole == kNoBuffer ? id : buffer.whole), type);
  const MutableValues own = whole + buffer.first;
  tensor.gap = buffer.gap;
  if (type == DataType::kFloat32) {
    tensor.data = own.as<float>();
  } else {
    tensor.other_data = own.address;
  }
  return tensor;
}

Index BufferMemory::floats(BufferId id) const {
  if (plan_.buffers[id].whole != kNoBuffer) id = plan_.buffers[id].whole;
  const auto own = grown_.find(id);
  return own != grown_.end() ? own->second.floats : plan_.buffers[id].floats;
}

void BufferMemory::make_room(BufferId id, Index needed) {
  if (id == kNoBuffer || needed <= floats(id)) return;
  device_.wait();
  Memory memory = device_.allocate(needed, "a blob that has outgrown the plan");
  device_.zero(memory.get(), needed);
  grown_[id] = {std::move(memory), needed};
}

}  // namespace lungo

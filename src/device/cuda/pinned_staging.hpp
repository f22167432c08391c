// Batches cross to the GPU on a stream of their own, while it computes with the batch before.
#pragma once

#include <array>

#include "device/backend.hpp"
#include "device/cuda/command_queue.hpp"

namespace lungo::cuda {

class PinnedStaging : public Staging {
 public:
  PinnedStaging(Backend& device, int gpu, CommandQueue& compute, int slots, Index floats_each);
  ~PinnedStaging() override;

  std::vector<float*> slots() override;
  void send(int slot, Index floats, const std::function<void(const float*)>& unpack) override;
  void wait_until_reusable(int slot) override;

 private:
  struct Slot {
    PinnedMemory memory;
    Event uploaded;
  };
  // A batch lands here, because its blobs' memory is in use until the step that needs it.
  struct Landing {
    Memory memory;
    Event emptied;
  };

  int gpu_;
  CommandQueue& compute_;
  Stream upload_ = make_stream();
  std::vector<Slot> slots_;
  std::array<Landing, 2> landings_;
  Index sent_ = 0;
};

}  // namespace lungo::cuda

// The stand-in GPU: its memory, and streams whose work runs only when something waits for it.
#pragma once

#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "stand_in/controls.hpp"
#include "stand_in/memory.hpp"

namespace stand_in {

struct Recording {
  std::vector<std::function<void()>> work;
  Counts counts;
};

struct Stream {
  std::deque<std::function<void()>> waiting;
  std::int64_t finished = 0;
  std::unique_ptr<Recording> recording;  ///< While it is captured.
  std::int64_t queried_at = -1;          ///< How much had been queued when it was last asked about.

  std::int64_t queued() const { return finished + static_cast<std::int64_t>(waiting.size()); }
};

/// A point in a stream, as an event records it. The default has been reached already.
struct Mark {
  std::shared_ptr<Stream> stream;
  std::int64_t position = 0;
  std::int64_t time = 0;
};

class Gpu {
 public:
  Gpu();

  Controls controls;
  int index = 0;  ///< The GPU that this process has chosen.
  Memory memory;
  std::map<const char*, std::size_t> pinned;
  cudaError_t fault = cudaSuccess;  ///< Sticky.
  bool is_stalled = false;          ///< By a sum that never ends.
  /// Only convolutions take time. Those between two events that keep it are not computed.
  std::int64_t time = 0;
  bool is_timing = false;

  cudaStream_t create_stream();
  void destroy_stream(cudaStream_t handle);
  /// Null, and a violation, for the default stream, an unknown one, or one that is captured.
  std::shared_ptr<Stream> stream(cudaStream_t handle, bool may_be_captured = false);

  /// The work is dropped if the GPU does not compute.
  cudaError_t queue(cudaStream_t handle, std::function<void()> work);
  cudaError_t queue_wait(cudaStream_t handle, const Mark& mark);

  /// Runs no more than it must, so that a missing wait shows as a wrong result.
  cudaError_t reach(const Mark& mark);
  cudaError_t finish_all();

  /// Reports a broken rule unless `holds`, which it returns.
  bool expect(bool holds, const std::string& rule);

 private:
  void run_until(const Mark& mark);

  std::map<cudaStream_t, std::shared_ptr<Stream>> streams_;
};

/// The one GPU, locked for as long as this lives.
class LockedGpu {
 public:
  LockedGpu();
  Gpu* operator->() const { return &gpu_; }
  Gpu& operator*() const { return gpu_; }

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  Gpu& gpu_;
};

}  // namespace stand_in

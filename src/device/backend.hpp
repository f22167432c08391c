// A device as Lungo itself sees it. Unlike Device, this may change from one release to the next.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/convolution.hpp"
#include "distributed/process_group.hpp"
#include "lungo/device.hpp"
#include "lungo/error.hpp"

namespace lungo {

class Int8Convolver;

/// Owned memory on a device, which must outlive it. It is aligned, and its contents are undefined.
using Memory = std::unique_ptr<float, std::function<void(float*)>>;

/// Host buffers that loader threads fill, and their way onto the device.
class Staging {
 public:
  Staging() = default;
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  virtual ~Staging() = default;

  virtual std::vector<float*> slots() = 0;
  /// Takes the start of a slot to the device, and calls `unpack` with where it then lies. That is
  /// good only for the work that `unpack` gives the device.
  virtual void send(int slot, Index floats, const std::function<void(const float*)>& unpack) = 0;
  /// Blocks until the last `send` has finished with the slot. Any thread may call it.
  virtual void wait_until_reusable(int slot) = 0;
};

/// What cuDNN is asked for. It numbers its engines anew for each.
enum class GraphKind { kForward, kBackwardData, kBackwardWeights, kFused };
inline constexpr std::array kGraphKindNames = {"forward", "backward_data", "backward_weights",
                                               "fused"};

/// One of cuDNN's engines, on one architecture: 90 for sm_90.
struct DeniedEngine {
  int architecture = 0;
  int engine = 0;
  std::optional<GraphKind> kind;  ///< Or else that number of every kind.
};

/// One of the plans that a GPU may run a convolution by.
struct LibraryPlan {
  Convolution problem;
  Direction direction = Direction::kForward;
  int rank = 0;        ///< Among the problem's.
  std::string engine;  ///< Its precision, kind, number and knobs. Many problems share one.
  bool on_tensor_cores = false;
};

constexpr int kMostThreads = 1024;
constexpr Index kUsualWorkspaceBytes = Index{256} << 20;

struct DeviceOptions {
  /// False gives the plain path, which the tuned one is tested against.
  bool optimize = true;
  int threads = 0;  ///< 0 means one for each core, shared out among the machine's workers.
  std::shared_ptr<ProcessGroup> process_group = std::make_shared<ProcessGroup>();
  bool bf16 = false;  ///< Allows activations, and the factors of products, to be rounded to it.
  bool emulate_bf16 = false;  ///< Slowly, on a CPU that has no instructions for it.
  bool emulate_amx = false;  ///< Takes the way of bf16 on a CPU with AMX, with products in float32.

  // For a GPU.
  bool tf32 = true;
  bool deterministic = false;
  bool cudnn = true;
  bool wait_after_each_layer = false;
  bool cuda_graphs = true;
  /// For one convolution, beside its filters. By default it follows the GPU's memory.
  std::optional<Index> workspace_bytes;
  /// PyTorch avoids these two, which make illegal accesses with cuBLAS before 13.6.1.
  std::vector<DeniedEngine> denied_engines = {{120, 58}, {120, 63}};
};

/// Work that was queued earlier has failed, and the device is lost until the process ends.
class DeviceFault : public Error {
 public:
  explicit DeviceFault(
      const std::string& message,
      const char* help = "run again with `--sync_layers`, which names the layer at fault")
      : Error(message, help) {}
};

/// Of the machine or of a GPU, in bytes.
struct MemoryRoom {
  Index held = 0;  ///< By this process, before it allocates anything for a net.
  Index free = 0;
  Index for_libraries = 0;    ///< What they take once they run...
  Index for_each_kernel = 0;  ///< ...and for each convolution that they compile.
};

class Backend : public Device {
 public:
  explicit Backend(DeviceOptions options);

  const DeviceOptions& options() const { return options_; }
  /// "the CPU (2 threads)"
  virtual std::string description() const = 0;
  /// Whether it was allowed to, and can.
  virtual bool multiplies_in_bf16() const { return false; }
  /// How many threads the host may use.
  int threads() const { return options_.threads; }

  /// Call it first, in a thread that has not opened the device or has used another since.
  virtual void use_from_this_thread();

  ProcessGroup& process_group() const { return *options_.process_group; }
  /// Starts to replace the values with their sums over the process group, once the work before is
  /// done. Later work may go on beside that, and must leave them alone until `finish_sums`.
  virtual void begin_sum(float* values, Index count) = 0;
  virtual void finish_sums() = 0;
  /// Both, if there are several workers.
  void all_reduce(float* values, Index count);

  virtual MemoryRoom memory_room() const = 0;
  /// For one convolution, in bytes.
  Index workspace_limit() const { return workspace_limit_; }
  /// Also forgets every convolution that has been planned.
  virtual void limit_workspace(Index bytes) { workspace_limit_ = bytes; }
  /// Throws Error if the memory is not there. `purpose` completes "not enough memory for".
  virtual Memory allocate(Index count, const std::string& purpose) = 0;
  virtual std::unique_ptr<Staging> make_staging(int slots, Index floats_each) = 0;
  /// Returns when all work has finished.
  virtual void wait() = 0;
  /// Whether it has, without waiting.
  virtual bool is_idle() const { return true; }

  /// Call it before any net is planned, if there will be calls of `run_step`.
  virtual void expect_steps() {}
  /// For the gradients of one training step, which asks much the same of the device each time.
  virtual void run_step(const std::function<void()>& work) { work(); }

  /// The best way that this device has for the problem.
  virtual Convolver& convolver(const Convolution& problem) = 0;
  /// Null if it has none for the problem, at any input size.
  virtual const Int8Convolver* int8_convolver(const Convolution& /*problem*/) const {
    return nullptr;
  }
  /// Whether `convolver` takes activations in bf16, at any input size.
  virtual bool convolves_bf16(const Convolution& /*problem*/) const { return false; }
  /// Whether its convolver would read the filters faster in an order of its own, at any input size.
  virtual bool can_pack_filters(const Convolution& /*problem*/) const { return false; }
  /// Puts such filters into that order, where they lie.
  virtual void pack_filters(const Tensor& /*filters*/) {}
  /// How many convolutions the device's library has declined, so that im2col ran instead.
  virtual Index fallbacks() const { return 0; }
  /// Of all the convolutions that it has been asked about.
  virtual std::vector<LibraryPlan> library_plans() const { return {}; }
  /// Runs that problem by this plan from now on.
  virtual void adopt(const LibraryPlan& /*plan*/) {}
  /// Of that convolver; none for an empty problem.
  Index workspace_floats(const Convolution& problem, Direction direction);

  std::vector<float> to_host(const float* data, Index count);

 protected:
  /// Does the product, and returns true, if it has nothing to sum. Libraries refuse those.
  bool multiply_if_empty(const MatrixProduct& product, float* c);

 private:
  DeviceOptions options_;
  Index workspace_limit_ = options_.workspace_bytes.value_or(kUsualWorkspaceBytes);
};

/// Every Device is one.
inline Backend& backend(Device& device) {
  return static_cast<Backend&>(device);
}

std::unique_ptr<Backend> open_cpu(const DeviceOptions& options);

/// Ends the threads that compute, as a fork needs. They start again when there is work.
void release_threads();

/// A GPU of this size that can be planned for, and runs nothing. It needs no CUDA.
std::unique_ptr<Backend> imagine_gpu(Index total_bytes, const DeviceOptions& options);

/// Libraries by name.
using Versions = std::vector<std::pair<std::string, std::string>>;
Versions cpu_library_versions();

}  // namespace lungo

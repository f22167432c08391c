// How a test sets up the stand-in GPU, and what it can learn from it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace stand_in {

/// A child process takes these from STAND_IN_CARD, as in "architecture=75 capacity=1000000".
struct Settings {
  std::int64_t architecture = 90;  ///< 75, 90 or 120.
  std::int64_t capacity = std::int64_t{8} << 30;
  std::int64_t driver = 13000;  ///< 0 for none.
  std::int64_t gpus = 1;
  std::int64_t computes = 1;   ///< 0 checks every call but touches no memory, for huge problems.
  std::int64_t convolves = 1;  ///< 0 runs all but cuDNN's work, which then gives zeros.
  std::int64_t seed = 1;       ///< Of the order of the next kernel's threads.

  // Faults.
  std::int64_t cudnn_start_status = 0;
  std::int64_t preferred_engines = 1;  ///< 0 empties cuDNN's first list of engines...
  std::int64_t fallback_engines = 1;   ///< ...and its second.
  std::int64_t largest_planned_batch = 1LL << 62;
  std::int64_t failing_convolutions = 0;  ///< So many fail when they are queued...
  std::int64_t convolution_status = 0;    ///< ...with this status.
  std::int64_t faulting_product = 0;      ///< This matrix product, from 1, makes an illegal access.
  std::int64_t miscounted_sum = 0;  ///< In this sum over GPUs, from 1, GPU 1 asks for a value less.
  std::int64_t failing_sum = 0;     ///< This one never ends on GPU 1, whose NCCL reports an error.
  std::int64_t stalled_sum = 0;     ///< The same without a word.
  std::int64_t captures = 1;        ///< 0 spoils every capture of a graph.
  std::int64_t relu_passes_nan = 1;
};

struct Counts {
  std::int64_t launches = 0;  ///< Calls that queue work, of which a whole graph takes one.
  std::int64_t graphs_made = 0;
  std::int64_t kernels = 0;
  std::int64_t kernel_bytes = 0;  ///< As ptx::Traffic counts them.
  std::int64_t kernel_bytes_in_packets = 0;
  std::int64_t convolutions = 0;
  std::int64_t fused_convolutions = 0;  ///< Those with a bias and a ReLU.
  std::int64_t bf16_convolutions = 0;
  std::int64_t products = 0;
  std::int64_t fills = 0;
  std::int64_t uploads = 0;
  std::int64_t uploaded_bytes = 0;
  std::int64_t downloads = 0;
  std::int64_t device_copies = 0;
  std::int64_t waits = 0;        ///< For a stream or the GPU.
  std::int64_t event_waits = 0;  ///< Which loader threads make.
  std::int64_t allocations = 0;
  std::int64_t plans = 0;
  std::int64_t tensor_core_convolutions = 0;
  std::int64_t nondeterministic_convolutions = 0;
  std::int64_t tf32_products = 0;
  std::int64_t odd_workspaces = 0;   ///< Convolutions whose workspace is no multiple of 16 bytes.
  std::int64_t loosely_aligned = 0;  ///< Tensors, given to cuDNN, that are off a 256-byte boundary.
  std::int64_t largest_workspace = 0;
  std::int64_t largest_tensor = 0;  ///< In values.
  std::int64_t last_engine = -1;
  std::int64_t timings = 0;
  std::int64_t violations = 0;  ///< Calls that broke a rule. Each is explained on standard error.
};

struct Controls {
  Settings settings;
  Counts counts;
  std::set<const void*> kernels_run;
};

}  // namespace stand_in

// Tests look these up with dlsym, since the stand-in may not be loaded.
extern "C" stand_in::Controls* stand_in_controls();
/// By name, whether each kernel of a library is among Controls::kernels_run.
extern "C" void stand_in_list_kernels(const char* library, std::map<std::string, bool>& have_run);

// CUDA graphs. One holds the work of a stream as it was queued, with its arguments frozen.
#include "stand_in/gpu.hpp"

using stand_in::Counts;
using stand_in::LockedGpu;
using stand_in::Recording;

namespace {

// What a graph stands for is counted each time that it is launched.
constexpr auto kRecordedCounts = {&Counts::kernels,           &Counts::convolutions,
                                  &Counts::bf16_convolutions, &Counts::fused_convolutions,
                                  &Counts::products,          &Counts::fills,
                                  &Counts::device_copies};

}  // namespace

// The names and the signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  const LockedGpu gpu;
  const auto stream = gpu->stream(handle);
  if (!stream || !gpu->expect(mode == cudaStreamCaptureModeThreadLocal,
                              "a capture must leave the loaders' threads alone")) {
    return cudaErrorInvalidValue;
  }
  stream->recording = std::make_unique<Recording>(Recording{{}, gpu->controls.counts});
  return gpu->fault;
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  const LockedGpu gpu;
  std::unique_ptr<Recording> recording = std::move(gpu->stream(handle, true)->recording);
  Counts& counts = gpu->controls.counts;
  for (const auto count : kRecordedCounts) {
    const std::int64_t before = recording->counts.*count;
    recording->counts.*count = counts.*count - before;
    counts.*count = before;
  }
  if (gpu->controls.settings.captures == 0) return cudaErrorStreamCaptureInvalidated;
  *graph = reinterpret_cast<cudaGraph_t>(recording.release());
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  ++LockedGpu()->controls.counts.graphs_made;
  *ready = reinterpret_cast<cudaGraphExec_t>(new Recording(*reinterpret_cast<Recording*>(graph)));
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) {
  const LockedGpu gpu;
  const Recording& recording = *reinterpret_cast<Recording*>(ready);
  for (const auto count : kRecordedCounts) gpu->controls.counts.*count += recording.counts.*count;
  return gpu->queue(stream, [all = recording.work, &fault = gpu->fault] {
    for (const auto& work : all) {
      if (fault == cudaSuccess) work();
    }
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete reinterpret_cast<Recording*>(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready) {
  delete reinterpret_cast<Recording*>(ready);
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

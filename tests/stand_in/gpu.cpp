#include "stand_in/gpu.hpp"

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace stand_in {
namespace {

void read_settings(const char* text, Settings& settings) {
  const std::map<std::string, std::int64_t*> fields = {
      {"architecture", &settings.architecture},
      {"capacity", &settings.capacity},
      {"computes", &settings.computes},
      {"miscounted_sum", &settings.miscounted_sum},
      {"failing_sum", &settings.failing_sum},
      {"stalled_sum", &settings.stalled_sum},
      {"convolves", &settings.convolves},
      {"seed", &settings.seed},
      {"preferred_engines", &settings.preferred_engines},
      {"fallback_engines", &settings.fallback_engines},
      {"driver", &settings.driver},
      {"cards", &settings.gpus},
      {"cudnn_start_status", &settings.cudnn_start_status},
      {"failing_convolutions", &settings.failing_convolutions},
      {"convolution_status", &settings.convolution_status},
      {"faulting_product", &settings.faulting_product}};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    *fields.at(word.substr(0, equals)) = std::stoll(word.substr(equals + 1));
  }
}

std::recursive_mutex& gpu_mutex() {
  static auto* mutex = new std::recursive_mutex;
  return *mutex;
}

// Never destroyed, since other libraries may call it while the process ends.
Gpu& the_gpu() {
  static auto* gpu = new Gpu;
  return *gpu;
}

}  // namespace

Gpu::Gpu() {
  if (const char* text = std::getenv("STAND_IN_CARD")) read_settings(text, controls.settings);
}

LockedGpu::LockedGpu() : lock_(gpu_mutex()), gpu_(the_gpu()) {}

bool Gpu::expect(bool holds, const std::string& rule) {
  if (!holds) {
    ++controls.counts.violations;
    std::fprintf(stderr, "stand-in GPU: %s\n", rule.c_str());
  }
  return holds;
}

cudaStream_t Gpu::create_stream() {
  auto created = std::make_shared<Stream>();
  auto* handle = reinterpret_cast<cudaStream_t>(created.get());
  streams_[handle] = std::move(created);
  return handle;
}

void Gpu::destroy_stream(cudaStream_t handle) {
  if (const auto found = stream(handle)) reach({found, found->queued()});
  streams_.erase(handle);
}

std::shared_ptr<Stream> Gpu::stream(cudaStream_t handle, bool may_be_captured) {
  const auto found = streams_.find(handle);
  const bool is_good = expect(found != streams_.end(), "work must name one of our streams") &&
                       expect(may_be_captured || !found->second->recording,
                              "a stream that is captured may only be given work");
  return is_good ? found->second : nullptr;
}

cudaError_t Gpu::queue(cudaStream_t handle, std::function<void()> work) {
  const auto found = stream(handle, true);
  if (!found) return cudaErrorInvalidResourceHandle;
  controls.counts.launches += found->recording ? 0 : 1;
  if (fault != cudaSuccess || controls.settings.computes == 0) return fault;
  found->recording ? found->recording->work.push_back(std::move(work))
                   : found->waiting.push_back(std::move(work));
  return fault;
}

cudaError_t Gpu::queue_wait(cudaStream_t handle, const Mark& mark) {
  if (!stream(handle)) return cudaErrorStreamCaptureIsolation;
  return queue(handle, [this, mark] { run_until(mark); });
}

void Gpu::run_until(const Mark& mark) {
  while (mark.stream && mark.stream->finished < mark.position) {
    const std::function<void()> work = std::move(mark.stream->waiting.front());
    mark.stream->waiting.pop_front();
    ++mark.stream->finished;
    if (fault == cudaSuccess) work();
  }
}

cudaError_t Gpu::reach(const Mark& mark) {
  if (mark.stream && mark.stream->finished < mark.position) {
    memory.open();
    run_until(mark);
    memory.close();
  }
  return fault;
}

cudaError_t Gpu::finish_all() {
  for (const auto& entry : streams_) reach({entry.second, entry.second->queued()});
  return fault;
}

}  // namespace stand_in

stand_in::Controls* stand_in_controls() {
  return &stand_in::LockedGpu()->controls;
}

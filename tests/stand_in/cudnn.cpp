// The real cuDNN builds the descriptors and the plans, for a described GPU. Only its handles and
// the execution of a plan, which need a driver, are replaced.
#include <cudnn.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "stand_in/gpu.hpp"
#include "stand_in/gpu_description.hpp"
#include "stand_in/planned_work.hpp"

namespace stand_in {
namespace {

using Descriptor = cudnnBackendDescriptor_t;

#define REAL(function) (reinterpret_cast<decltype(&(function))>(dlsym(real_library(), #function)))

void* real_library() {
  static void* library = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_NOLOAD);
  return library;
}

// What cannot be read back from a descriptor, or is slow to.
struct Notes {
  cudnnBackendDescriptorType_t type{};
  cudnnBackendHeurMode_t mode{};
  bool has_handle = false;
  Descriptor config = nullptr;
  std::vector<Index> ids;
  std::vector<float*> pointers;
  char* workspace = nullptr;
  std::shared_ptr<const PlannedWork> work;
};

std::map<Descriptor, Notes>& all_notes() {
  static auto* notes = new std::map<Descriptor, Notes>;
  return *notes;
}

Descriptor described_gpu(Index architecture) {
  static std::map<Index, Descriptor> gpus;
  Descriptor& gpu = gpus[architecture];
  if (gpu == nullptr) {
    const std::string json = describe_gpu(architecture);
    REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &gpu);
    REAL(cudnnBackendSetAttribute)
    (gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json),
     json.data());
    REAL(cudnnBackendFinalize)(gpu);
  }
  return gpu;
}

std::shared_ptr<const PlannedWork> work_in(Descriptor plan) {
  std::string json(1 << 16, '\0');
  Index length = 0;
  REAL(cudnnBackendGetAttribute)
  (plan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json), &length,
   json.data());
  return std::make_shared<PlannedWork>(json.substr(0, json.find('\0')));
}

Index workspace_bytes_of(Descriptor plan) {
  Index bytes = 0;
  REAL(cudnnBackendGetAttribute)
  (plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr, &bytes);
  return bytes;
}

void count_engine_notes(Descriptor config, Counts& counts) {
  Descriptor engine = nullptr;
  Index count = 0;
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
  REAL(cudnnBackendGetAttribute)
  (config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
  REAL(cudnnBackendGetAttribute)
  (engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::ssize(notes), &count,
   notes.data());
  cudnnBackendDestroyDescriptor(engine);
  notes.resize(count);
  counts.tensor_core_convolutions += std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  counts.nondeterministic_convolutions +=
      std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
}

// The real library checks none of this: it faults, or corrupts a neighbour.
cudnnStatus_t check_memory(Gpu& gpu, const PlannedWork& work, const Pointers& pointers,
                           const char* workspace, Index workspace_bytes) {
  const auto is_aligned = [](const void* pointer) {
    return reinterpret_cast<std::uintptr_t>(pointer) % 256 == 0;
  };
  if (!gpu.expect(is_aligned(workspace), "a workspace must start on a 256-byte boundary")) {
    return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
  }
  bool whole = workspace_bytes == 0 || gpu.memory.holds(workspace, workspace_bytes);
  for (const auto& [id, tensor] : work.tensors()) {
    if (tensor.is_virtual) continue;
    const auto* first =
        reinterpret_cast<const char*>(pointers.contains(id) ? pointers.at(id) : nullptr);
    const Index bytes = tensor.bytes();
    gpu.controls.counts.loosely_aligned += is_aligned(first) ? 0 : 1;
    if (!gpu.expect(reinterpret_cast<std::uintptr_t>(first) % tensor.alignment == 0,
                    "a tensor must be aligned as it was declared")) {
      return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
    }
    const bool apart =
        workspace_bytes == 0 || first + bytes <= workspace || workspace + workspace_bytes <= first;
    whole = whole && apart && gpu.memory.holds(first, bytes);
    gpu.controls.counts.largest_tensor =
        std::max(gpu.controls.counts.largest_tensor, tensor.count());
  }
  return gpu.expect(whole, "the workspace and each tensor must lie in one block, and apart")
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT;
}

cudnnStatus_t execute(cudaStream_t stream, Descriptor plan, const Notes& pack) {
  const LockedGpu gpu;
  Settings& settings = gpu->controls.settings;
  Counts& counts = gpu->controls.counts;
  if (settings.failing_convolutions > 0) {
    --settings.failing_convolutions;
    return static_cast<cudnnStatus_t>(settings.convolution_status);
  }
  const std::shared_ptr<const PlannedWork> work = all_notes().at(plan).work;
  const Index bytes = workspace_bytes_of(plan);
  Pointers pointers;
  for (std::size_t i = 0; i < pack.ids.size(); ++i) pointers[pack.ids[i]] = pack.pointers.at(i);
  const cudnnStatus_t status = check_memory(*gpu, *work, pointers, pack.workspace, bytes);
  if (status != CUDNN_STATUS_SUCCESS) return status;

  ++counts.convolutions;
  counts.fused_convolutions += work->is_fused() ? 1 : 0;
  counts.bf16_convolutions += work->is_bf16() ? 1 : 0;
  counts.odd_workspaces += bytes % 16 != 0 ? 1 : 0;
  counts.largest_workspace = std::max(counts.largest_workspace, bytes);
  counts.last_engine = work->engine();
  count_engine_notes(all_notes().at(plan).config, counts);
  gpu->time += 1000 - work->engine();  // So the highest number is the fastest.
  const bool spoils = gpu->is_timing;
  const cudaError_t queued = gpu->queue(stream, [=, workspace = pack.workspace] {
    poison(workspace, bytes);
    if (spoils || settings.convolves == 0) return work->fill_result(pointers, spoils ? 0xFF : 0);
    work->compute(pointers, settings.relu_passes_nan != 0);
  });
  return queued == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED_CUDART;
}

cudaStream_t& stream_of(cudnnHandle_t handle) {
  return *reinterpret_cast<cudaStream_t*>(handle);
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// The names and the signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const auto status = static_cast<cudnnStatus_t>(LockedGpu()->controls.settings.cudnn_start_status);
  if (status == CUDNN_STATUS_SUCCESS) *handle = reinterpret_cast<cudnnHandle_t>(new cudaStream_t{});
  return status;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete &stream_of(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  stream_of(handle) = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, Descriptor* created) {
  static const auto real = REAL(cudnnBackendCreateDescriptor);
  const LockedGpu gpu;
  const cudnnStatus_t status = real(type, created);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  all_notes()[*created] = {type};
  if (type != CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) return status;
  Descriptor described = described_gpu(gpu->controls.settings.architecture);
  return cudnnBackendSetAttribute(*created, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &described);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(Descriptor descriptor) {
  static const auto real = REAL(cudnnBackendDestroyDescriptor);
  const LockedGpu gpu;
  all_notes().erase(descriptor);
  return real(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(Descriptor descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, Index count,
                                       const void* values) {
  static const auto real = REAL(cudnnBackendSetAttribute);
  const LockedGpu gpu;
  Notes& notes = all_notes()[descriptor];
  if (type == CUDNN_TYPE_HANDLE) {
    notes.has_handle = *static_cast<const cudnnHandle_t*>(values) != nullptr;
    return CUDNN_STATUS_SUCCESS;
  }
  const auto keep = [&]<typename T>(T& kept) { kept = *static_cast<const T*>(values); };
  const auto keep_all = [&]<typename T>(std::vector<T>& kept) {
    kept.assign(static_cast<const T*>(values), static_cast<const T*>(values) + count);
  };
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) keep(notes.mode);
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) keep(notes.config);
  if (name == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) keep(notes.workspace);
  if (name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) keep_all(notes.ids);
  if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) keep_all(notes.pointers);
  return real(descriptor, name, type, count, values);
}

cudnnStatus_t cudnnBackendFinalize(Descriptor descriptor) {
  static const auto real = REAL(cudnnBackendFinalize);
  const LockedGpu gpu;
  const Settings& settings = gpu->controls.settings;
  Notes& notes = all_notes()[descriptor];
  if (notes.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR &&
      (notes.mode == CUDNN_HEUR_MODE_A ? settings.preferred_engines : settings.fallback_engines) ==
          0) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  const bool needs_gpu = notes.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ||
                         notes.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  if (!gpu->expect(!needs_gpu || notes.has_handle, "a graph and a plan need a handle"))
    return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
  const cudnnStatus_t status = real(descriptor);
  if (status != CUDNN_STATUS_SUCCESS || notes.type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
    return status;
  ++gpu->controls.counts.plans;
  notes.work = work_in(descriptor);
  return notes.work->batch() <= settings.largest_planned_batch ? status
                                                               : CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, Descriptor plan, Descriptor pack) {
  const LockedGpu gpu;
  return execute(stream_of(handle), plan, all_notes().at(pack));
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

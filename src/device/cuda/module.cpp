// The one symbol that liblungo looks for in this module.
#include <fmt/core.h>

#include "device/cuda/cuda_device.hpp"
#include "device/cuda/nccl_sums.hpp"
#include "device/cuda/status.hpp"
#include "lungo/version.hpp"

namespace lungo::cuda {
namespace {

template <typename Status>
std::string version_from(Status (*property)(libraryPropertyType, int*)) {
  const auto part = [&](libraryPropertyType which) {
    int number = 0;
    check(property(which, &number), "reading a library's version");
    return number;
  };
  return fmt::format("{}.{}.{}", part(MAJOR_VERSION), part(MINOR_VERSION), part(PATCH_LEVEL));
}

void add_versions(GpuSurvey& survey) {
  survey.versions.emplace_back("cuBLAS", version_from(cublasGetProperty));
  survey.versions.emplace_back("cuDNN", version_from(cudnnGetProperty));
  add_nccl_version(survey);
}

void add_gpus(GpuSurvey& survey) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "being counted");
  for (int index = 0; index < count; ++index) {
    try {
      survey.gpus.push_back(describe_gpu(index));
    } catch (const Error& error) {  // A GPU that is full, or reserved, should not hide the others.
      survey.gpus.push_back({"unavailable, since " + error.diagnostics().front().message});
    }
  }
}

}  // namespace
}  // namespace lungo::cuda

extern "C" const lungo::CudaModule lungo_cuda_module = {  // NOLINT(readability-identifier-naming)
    LUNGO_VERSION, lungo::cuda::open_gpu, lungo::cuda::add_versions, lungo::cuda::add_gpus};

#include "device/gpu.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/library_folder.hpp"
#include "base/text.hpp"
#include "device/nvidia_libraries.hpp"
#include "lungo/version.hpp"

#ifdef LUNGO_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace lungo {
namespace {

#ifdef LUNGO_WITH_CUDA

std::string cuda_version(int number) {
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

// The runtime gives one error for a missing driver and for an old one.
int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  if (driver_version() == 0) {
    throw Error("there is no NVIDIA driver on this machine",
                "install one; in a container, pass the GPU in, as with `docker run --gpus all`");
  }
  if (status == cudaErrorInsufficientDriver) {
    throw Error(fmt::format("the NVIDIA driver is too old: it has CUDA {}, and this build needs {}",
                            cuda_version(driver_version()), cuda_version(CUDART_VERSION)),
                "update the driver, or build Lungo with an older CUDA toolkit");
  }
  throw Error(fmt::format("the NVIDIA driver offers no GPU: {}", cudaGetErrorString(status)),
              "check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
}

void add_runtime_versions(GpuSurvey& survey) {
  if (driver_version() > 0)
    survey.versions.emplace_back("CUDA driver", cuda_version(driver_version()));
  survey.versions.emplace_back("CUDA runtime", cuda_version(CUDART_VERSION));
}

// What the module links. cuBLAS has CUDA's major version.
std::vector<std::string> module_libraries() {
  return {fmt::format("libcublas.so.{}", CUDART_VERSION / 1000), "libcudnn.so.9"};
}

#else

int count_gpus() {
  throw Error("this Lungo was built without CUDA",
              "install the CUDA toolkit and cuDNN 9, put nvcc on PATH, and build in a new folder");
}

void add_runtime_versions(GpuSurvey& /*survey*/) {}

std::vector<std::string> module_libraries() {
  return {};
}

#endif

// It is never unloaded, because CUDA's libraries do not survive that.
const CudaModule& cuda_module() {
  // One that is not found here may still be on the module's own run path.
  for (const std::string& name : module_libraries()) load_nvidia_library(name);
  const std::string path = library_folder() + "/liblungo_cuda.so";
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* symbol = library != nullptr ? dlsym(library, "lungo_cuda_module") : nullptr;
  if (symbol == nullptr) {
    throw Error(fmt::format("cannot load the CUDA device: {}", dlerror()),
                "activate a Python environment that has PyTorch, or install cuDNN 9 and cuBLAS, "
                "or add their folder to LD_LIBRARY_PATH");
  }
  const auto& module = *static_cast<const CudaModule*>(symbol);
  if (std::strcmp(module.version, LUNGO_VERSION) != 0) {
    throw Error(fmt::format("`{}` is of Lungo {}, not {}", path, module.version, LUNGO_VERSION),
                "install Lungo again");
  }
  return module;
}

}  // namespace

std::optional<Diagnostic> obstacle_to_gpu() {
  try {
    count_gpus();
    return std::nullopt;
  } catch (const Error& error) {
    return error.diagnostics().front();
  }
}

int count_gpus_without_starting_cuda() {
  const pid_t child = fork();
  if (child == 0) _exit(obstacle_to_gpu() ? 0 : count_gpus());
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

std::unique_ptr<Backend> open_gpu(int index, const DeviceOptions& options) {
  const int gpus = count_gpus();
  if (index < 0 || index >= gpus) {
    throw Error(fmt::format("there is no GPU {}: this machine has {}", index, counted(gpus, "GPU")),
                "they count from 0, and `lungo device_query` lists them");
  }
  return cuda_module().open(index, options);
}

GpuSurvey survey_gpus() {
  GpuSurvey survey{.obstacle = obstacle_to_gpu()};
  add_runtime_versions(survey);
  try {
    cuda_module().add_versions(survey);
    for (const std::string& name : module_libraries())
      survey.files.push_back(file_of_loaded_library(name));
    if (!survey.obstacle) cuda_module().add_gpus(survey);
  } catch (const Error& error) {
    if (!survey.obstacle) survey.obstacle = error.diagnostics().front();
  }
  return survey;
}

}  // namespace lungo

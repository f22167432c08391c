// The kernels that binaries register as they load, and their launches.
#include <cxxabi.h>
#include <dlfcn.h>
#include <zstd.h>

#include <cstring>
#include <optional>

#include "stand_in/gpu.hpp"
#include "stand_in/ptx/machine.hpp"

namespace stand_in {
namespace {

template <typename T>
T field(const char* record, std::size_t offset) {
  T value;
  std::memcpy(&value, record + offset, sizeof value);
  return value;
}

// A fat binary is a header, with its own size at byte 6 and that of the rest at 8, and then images.
// Each has its kind at 0, its header's size at 4, its own at 8, and if zstd has shrunk it, the
// sizes after that at 16 and before at 56.
std::string ptx_in(const char* binary) {
  constexpr std::uint16_t kPtx = 1;
  const char* image = binary + field<std::uint16_t>(binary, 6);
  for (const char* end = image + field<std::uint64_t>(binary, 8); image < end;) {
    const char* content = image + field<std::uint32_t>(image, 4);
    if (field<std::uint16_t>(image, 0) != kPtx) {
      image = content + field<std::uint64_t>(image, 8);
      continue;
    }
    const auto shrunk = field<std::uint32_t>(image, 16);
    if (shrunk == 0) return content;
    std::string text(field<std::uint64_t>(image, 56), '\0');
    if (ZSTD_isError(ZSTD_decompress(text.data(), text.size(), content, shrunk)) == 0) return text;
    break;
  }
  throw ptx::Fault("its binary has no PTX, or none that zstd can unpack");
}

struct Module {
  const char* binary;
  std::string ptx;  // Once it is needed.
};

struct Entry {
  std::string readable_name() const {
    const std::unique_ptr<char, decltype(&std::free)> name(
        abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
    return name ? name.get() : symbol;
  }

  Module* module;
  const char* symbol;
  std::optional<ptx::Kernel> kernel;
};

// By the host's function that stands for each.
std::map<const void*, Entry>& entries() {
  static auto* all = new std::map<const void*, Entry>;
  return *all;
}

cudaError_t fail(Gpu& gpu, const Entry& entry, const ptx::Fault& fault) {
  gpu.expect(false, std::string(fault.what()) + ", of " + entry.readable_name());
  return gpu.fault = cudaErrorLaunchFailure;
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

void stand_in_list_kernels(const char* library, std::map<std::string, bool>& have_run) {
  const LockedGpu gpu;
  for (const auto& [function, entry] : entries()) {
    Dl_info found{};
    if (dladdr(function, &found) != 0 && std::strstr(found.dli_fname, library) != nullptr)
      have_run[entry.readable_name()] |= gpu->controls.kernels_run.contains(function);
  }
}

// The names and the signatures are NVIDIA's.
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name,
// bugprone-reserved-identifier)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Module{field<const char*>(static_cast<char*>(wrapper), 8)});
}

void __cudaRegisterFunction(void** module, const char* function, char* /*device_function*/,
                            const char* symbol, ...) {
  const LockedGpu gpu;
  entries().try_emplace(function, Entry{reinterpret_cast<Module*>(module), symbol});
}

void __cudaRegisterVar(void** /*module*/, ...) {}
void __cudaRegisterFatBinaryEnd(void** /*module*/) {}
void __cudaUnregisterFatBinary(void** /*module*/) {}

}  // extern "C"

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  const LockedGpu gpu;
  Entry& entry = entries().at(function);
  try {
    if (entry.module->ptx.empty()) entry.module->ptx = ptx_in(entry.module->binary);
    if (!entry.kernel) entry.kernel = ptx::parse_kernel(entry.module->ptx, entry.symbol);
  } catch (const ptx::Fault& fault) {
    return fail(*gpu, entry, fault);
  }
  const ptx::Kernel& kernel = *entry.kernel;
  if (!gpu->expect(grid.x > 0 && block.x > 0 && block.x <= kernel.most_threads &&
                       grid.y * grid.z * block.y * block.z == 1 && shared_bytes == 0 &&
                       kernel.parameter_bytes <= 4096,
                   "a launch needs one row of blocks that its kernel is bounded for, no dynamic "
                   "shared memory, and up to 4 KiB of arguments")) {
    return cudaErrorInvalidConfiguration;
  }
  ptx::Launch launch{grid.x, block.x, std::vector<char>(kernel.parameter_bytes)};
  for (const ptx::Kernel::Parameter& parameter : kernel.parameters)
    std::memcpy(&launch.parameters[parameter.offset], *arguments++, parameter.bytes);

  ++gpu->controls.counts.kernels;
  return gpu->queue(stream, [&own = *gpu, &entry, function, launch]() mutable {
    Controls& controls = own.controls;
    launch.seed = controls.settings.seed++;
    controls.kernels_run.insert(function);
    try {
      const ptx::Traffic traffic = ptx::run(*entry.kernel, launch, own.memory);
      controls.counts.kernel_bytes += traffic.bytes;
      controls.counts.kernel_bytes_in_packets += traffic.in_packets;
    } catch (const ptx::Fault& fault) {
      fail(own, entry, fault);
    }
  });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name,
// bugprone-reserved-identifier)

// Records every kernel, copy and fill of a process, one to a line of the file LUNGO_TRACER_FILE.
// The driver loads this library when CUDA_INJECTION64_PATH names it.
#include <cupti.h>
#include <cxxabi.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace {

FILE* record_file = nullptr;

template <typename Record>
void write_line(const char* kind, const Record& record, const char* name) {
  std::fprintf(record_file, "%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu32 "\t%s\n", kind, record.start,
               record.end, record.streamId, name);
}

const char* direction_of(const CUpti_ActivityMemcpy5& copy) {
  if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD) return "copy to the GPU";
  if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH) return "copy to the host";
  return "copy within the GPU";
}

// Later versions of these records only add fields at their ends.
void write_activity(const CUpti_Activity* activity) {
  if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(activity);
    char* demangled = abi::__cxa_demangle(kernel.name, nullptr, nullptr, nullptr);
    write_line("kernel", kernel, demangled != nullptr ? demangled : kernel.name);
    std::free(demangled);
  } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    const auto& copy = *reinterpret_cast<const CUpti_ActivityMemcpy5*>(activity);
    write_line("copy", copy, direction_of(copy));
  } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    write_line("fill", *reinterpret_cast<const CUpti_ActivityMemset4*>(activity), "fill");
  }
}

void lend_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = std::size_t{8} << 20;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*bytes));
  *most_records = 0;  // As many as fit.
}

void write_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                  std::size_t /*bytes*/, std::size_t filled) {
  CUpti_Activity* activity = nullptr;
  while (cuptiActivityGetNextRecord(buffer, filled, &activity) == CUPTI_SUCCESS)
    write_activity(activity);
  std::fflush(record_file);
  std::free(buffer);
}

}  // namespace

// The driver calls this name, and takes 1 for success.
extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming)
  const char* path = std::getenv("LUNGO_TRACER_FILE");
  record_file = path != nullptr ? std::fopen(path, "w") : nullptr;
  if (record_file == nullptr) return 0;
  if (cuptiActivityRegisterCallbacks(lend_buffer, write_buffer) != CUPTI_SUCCESS) return 0;
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
    if (cuptiActivityEnable(kind) != CUPTI_SUCCESS) return 0;
  }
  std::atexit([] { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); });
  return 1;
}

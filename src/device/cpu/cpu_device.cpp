// The CPU: OpenMP for kernels, and our own convolutions and oneDNN or, on the plain path, im2col
// and OpenBLAS.
#include <fmt/core.h>
#include <omp.h>

#include <climits>
#include <cstring>

#include "base/full_library.hpp"
#include "base/machine_memory.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "device/alignment.hpp"
#include "device/backend.hpp"
#include "device/cpu/background_sums.hpp"
#include "device/cpu/convolvers/chooser.hpp"
#include "device/cpu/host_memory.hpp"
#include "device/cpu/matrix_units.hpp"
#include "device/cpu/onednn.hpp"
#include "device/cpu/openblas.hpp"
#include "device/cpu/spin_throttle.hpp"
#include "device/im2col_convolution.hpp"
#include "lungo/parallel.hpp"

namespace lungo {
namespace {

constexpr Index kIm2colFloats = Index{2} << 20;
constexpr Index kFloatsWorthThreads = Index{1} << 14;

// Gives each thread one stretch, which is always the same for the same count.
template <typename Work>
void share_out(Index count, bool worth_threads, const Work& work) {
  if (worth_threads) throttle_spinning_on_shared_cores();
#pragma omp parallel if (worth_threads)
  {
    const Index stretch = divide_up(count, omp_get_num_threads());
    const Index begin = std::min(count, stretch * omp_get_thread_num());
    const Index end = std::min(count, begin + stretch);
    if (begin < end) work(begin, end);
  }
}

class HostStaging : public Staging {
 public:
  HostStaging(Backend& device, int slots, Index floats_each) {
    for (int i = 0; i < slots; ++i) {
      slots_.push_back(device.allocate(floats_each, "loaded batches"));
      device.zero(slots_.back().get(), floats_each);  // Or the process would grow as they fill.
    }
  }

  std::vector<float*> slots() override {
    std::vector<float*> pointers;
    for (const Memory& slot : slots_) pointers.push_back(slot.get());
    return pointers;
  }

  void send(int slot, Index /*floats*/, const std::function<void(const float*)>& unpack) override {
    unpack(slots_[slot].get());
  }

  void wait_until_reusable(int /*slot*/) override {}

 private:
  std::vector<Memory> slots_;
};

class CpuDevice : public Backend {
 public:
  explicit CpuDevice(const DeviceOptions& options)
      : Backend(options), onednn_(options.optimize ? make_onednn_convolver(*this) : nullptr) {
    if (!options.optimize) return;
    if (const auto crew = cpu::crew_for(*this, onednn_lanes())) own_.emplace(*crew);
    const bool has_units = options.emulate_amx || (onednn_has_amx() && !options.emulate_bf16);
    if (options.bf16 && has_units) open_matrix_units();
  }

  bool is_gpu() const override { return false; }

  bool multiplies_in_bf16() const override {
    return matrix_units_ || (own_ && own_->multiplies_in_bf16());
  }

  std::string description() const override {
    return fmt::format("the CPU ({}{})", counted(threads(), "thread"),
                       multiplies_in_bf16() ? ", bf16" : "");
  }

  void begin_sum(float* values, Index count) override {
    if (!sums_) sums_.emplace(options().process_group);
    sums_->begin({values, static_cast<std::size_t>(count)});
  }

  void finish_sums() override {
    if (sums_) sums_->finish();
  }

  // The allowances are measured: see docs/memory.md.
  MemoryRoom memory_room() const override {
    trim_heap();
    return {.held = private_bytes(),
            .free = available_bytes() / process_group().seat().neighbours,
            .for_libraries =
                (48 + 2 * threads() + (process_group().workers() > 1 ? 32 : 0)) * kMebibyte,
            .for_each_kernel = 80 << 10};
  }

  void limit_workspace(Index bytes) override {
    Backend::limit_workspace(bytes);
    if (onednn_) onednn_ = make_onednn_convolver(*this);
    if (matrix_units_) open_matrix_units();
  }

  Memory allocate(Index count, const std::string& purpose) override {
    return allocate_host_memory(count, purpose);
  }

  std::unique_ptr<Staging> make_staging(int slots, Index floats_each) override {
    return std::make_unique<HostStaging>(*this, slots, floats_each);
  }

  void wait() override {}

  void launch(const Launch& launch) override {
    const bool worth_threads = launch.count >= (launch.long_items ? 2 : kFloatsWorthThreads);
    share_out(launch.count, worth_threads,
              [&](Index begin, Index end) { launch.run_on_cpu(launch.functor, begin, end); });
  }

  void multiply(const MatrixProduct& p, const float* a, const float* b, float* c) override {
    if (multiply_if_empty(p, c)) return;
    throttle_spinning_on_shared_cores();
    const bool fits_blas = std::max({p.m, p.n, p.k}) <= INT_MAX;
    const auto product = onednn_ || !fits_blas
                             ? onednn_multiply
                             : LUNGO_FULL(openblas_multiply, "take the plain path");
    for (Index i = 0; i < p.batch; ++i) {
      product(p, a + i * p.m * p.k, b + i * p.k * p.n, c + i * p.m * p.n);
    }
  }

  Convolver& convolver(const Convolution& problem) override {
    if (uses_matrix_units(problem)) return matrix_units_->convolver(problem);
    if (Convolver* own = own_ ? own_->convolver_for(problem) : nullptr) return *own;
    if (onednn_ && onednn_can_compute(problem)) return *onednn_;
    return im2col_;
  }

  const Int8Convolver* int8_convolver(const Convolution& problem) const override {
    return own_ ? own_->int8_convolver_for(problem) : nullptr;
  }

  bool convolves_bf16(const Convolution& problem) const override {
    return uses_matrix_units(problem) ||
           (multiplies_in_bf16() && own_ && own_->convolves_bf16(problem));
  }

  bool can_pack_filters(const Convolution& problem) const override {
    return own_ && !uses_matrix_units(problem) && own_->can_pack_filters(problem);
  }

  void pack_filters(const Tensor& filters) override { own_->pack_filters(filters); }

  void zero(float* data, Index count) override {
    share_out(count, count >= kFloatsWorthThreads, [&](Index begin, Index end) {
      std::memset(data + begin, 0, (end - begin) * kFloatBytes);
    });
  }

  void copy(const float* from, float* to, Index count) override {
    if (from == to) return;
    share_out(count, count >= kFloatsWorthThreads, [&](Index begin, Index end) {
      std::memcpy(to + begin, from + begin, (end - begin) * kFloatBytes);
    });
  }

  void read(const float* from, std::span<float> to) override {
    copy(from, to.data(), std::ssize(to));
  }

  void write(std::span<const float> from, float* to) override {
    copy(from.data(), to, std::ssize(from));
  }

 private:
  void open_matrix_units() {
    matrix_units_.emplace(*this, options().emulate_amx ? DataType::kFloat32 : DataType::kBf16,
                          im2col_);
  }
  bool uses_matrix_units(const Convolution& problem) const {
    return matrix_units_ && MatrixUnits::take(problem);
  }

  Im2colConvolver im2col_{*this, kIm2colFloats};
  std::unique_ptr<Convolver> onednn_;
  std::optional<cpu::Chooser> own_;
  std::optional<MatrixUnits> matrix_units_;
  std::optional<BackgroundSums> sums_;
};

}  // namespace

bool detail::cpu_has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

Versions cpu_library_versions() {
  return {{"oneDNN", onednn_version()},
          {"BLAS", LUNGO_FULL(openblas_version, "take the plain path")()}};
}

std::unique_ptr<Backend> open_cpu(const DeviceOptions& options) {
  return std::make_unique<CpuDevice>(options);
}

}  // namespace lungo

#include "device/cuda/cuda_device.hpp"

#include <fmt/core.h>

#include "device/converting_convolver.hpp"
#include "device/cuda/cudnn_convolver.hpp"
#include "device/cuda/nccl_sums.hpp"
#include "device/cuda/pinned_staging.hpp"
#include "device/elementwise.hpp"
#include "device/im2col_convolution.hpp"

namespace lungo::cuda {
namespace {

using Cublas = Owned<cublasHandle_t, cublasDestroy>;
using Cudnn = Owned<cudnnHandle_t, cudnnDestroy>;

constexpr int kFirstArchitectureWithBf16 = 80;
constexpr int kPlansToTime = 4;

Cudnn start_cudnn(cudaStream_t stream) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "starting cuDNN");
  Cudnn cudnn(handle);
  check(cudnnSetStream(handle, stream), "starting cuDNN");
  return cudnn;
}

EngineRules rules_for(const Gpu& gpu, const DeviceOptions& options, Index workspace_bytes) {
  EngineRules rules{options.tf32, options.deterministic, workspace_bytes};
  for (const DeniedEngine& denied : options.denied_engines) {
    for (std::size_t number = 0; number < kGraphKindNames.size(); ++number) {
      const auto kind = static_cast<GraphKind>(number);
      if (denied.architecture == gpu.architecture && denied.kind.value_or(kind) == kind)
        rules.denied.insert({kind, denied.engine});
    }
  }
  return rules;
}

class CudaDevice : public Backend {
 public:
  // The libraries start first, because they fail obscurely once the GPU is full.
  CudaDevice(int index, const DeviceOptions& options)
      : Backend(options), index_(index), gpu_(describe_gpu(index)), im2col_(*this, 0) {
    start_cublas(options.tf32);
    if (options.optimize && options.cudnn) cudnn_ = start_cudnn(queue_.stream());
    arrivals_ = CudaDevice::allocate(kArrivalCounters, "starting");
    CudaDevice::zero(arrivals_.get(), kArrivalCounters);
    // The limit decides which engines run, so other programs must not sway a run that is to repeat.
    CudaDevice::limit_workspace(options.workspace_bytes.value_or(
        workspace_bytes_for(options.deterministic ? gpu_.total_bytes : gpu_.free_bytes)));
    if (process_group().workers() > 1) sums_.emplace(process_group());
  }
  ~CudaDevice() override {
    sums_.reset();
    cudaStreamSynchronize(stream_);
    ignoring_errors([&] { queue_.forget(); });  // Its plans go before cuDNN does.
  }

  bool is_gpu() const override { return true; }

  std::string description() const override {
    return fmt::format("GPU {} ({}{})", index_, gpu_.name, multiplies_in_bf16() ? ", bf16" : "");
  }

  bool multiplies_in_bf16() const override {
    return options().bf16 && cudnn_ && gpu_.architecture >= kFirstArchitectureWithBf16;
  }

  void use_from_this_thread() override {
    Backend::use_from_this_thread();
    check(cudaSetDevice(index_), "starting");
  }

  bool is_idle() const override { return cudaStreamQuery(stream_) == cudaSuccess; }

  void begin_sum(float* values, Index count) override {
    finish_gradients();
    sums_->begin(values, count, queue_.stream());
  }
  void finish_sums() override { sums_->finish(queue_.stream()); }

  void expect_steps() override {
    if (options().deterministic || plans_for_each_ == kPlansToTime) return;
    plans_for_each_ = kPlansToTime;
    limit_workspace(workspace_limit());
  }

  void run_step(const std::function<void()>& work) override {
    const auto end = [&] {
      if (convolver_) convolver_->set_step(std::nullopt);
      finish_gradients();
      queue_.end_step();
    };
    if (convolver_) convolver_->set_step(++steps_);
    if (options().cuda_graphs) queue_.begin_step();
    try {
      work();
      if (fault_of_step_) std::rethrow_exception(std::exchange(fault_of_step_, nullptr));
    } catch (...) {
      ignoring_errors(end);
      ignoring_errors([&] { queue_.forget(); });
      throw;
    }
    end();
  }

  MemoryRoom memory_room() const override {
    return {cuda_context_bytes(gpu_.multiprocessors), describe_gpu(index_).free_bytes,
            kCudaKernelsBytes + kWaitingGradientsBytes};
  }

  void limit_workspace(Index bytes) override {
    Backend::limit_workspace(bytes);
    im2col_.prefer(bytes / kFloatBytes);
    if (!cudnn_) return;
    queue_.forget();
    convolver_.emplace(
        *this, queue_, cudnn_.get(),
        CudnnRoutes(cudnn_.get(), rules_for(gpu_, options(), bytes), plans_for_each_), fallback_);
    converting_.emplace(*this, *convolver_,
                        multiplies_in_bf16() ? DataType::kBf16 : DataType::kFloat32);
  }

  Memory allocate(Index count, const std::string& purpose) override {
    const Index bytes = aligned(std::max<Index>(count, 1)) * kFloatBytes;
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) throw out_of_memory(purpose, bytes);
    check(status, "allocating memory");
    Memory memory(static_cast<float*>(block), [this](float* freed) {
      try {
        queue_.forget();
      } catch (const Error&) {
        fault_of_step_ = std::current_exception();
      }
      cudaFree(freed);
    });
    require_aligned(block, kAlignmentBytes, "the memory that CUDA gave");
    return memory;
  }

  std::unique_ptr<Staging> make_staging(int slots, Index floats_each) override {
    return std::make_unique<PinnedStaging>(*this, index_, queue_, slots, floats_each);
  }

  void wait() override {
    finish_gradients();
    if (sums_) sums_->wait_for(queue_.stream());
    check(cudaStreamSynchronize(queue_.stream()), "finishing its work");
  }

  unsigned* arrival_counters() override { return reinterpret_cast<unsigned*>(arrivals_.get()); }

  void launch(const Launch& launch) override {
    if (launch.queue_on_gpu == nullptr) {
      throw Error("its kernels were compiled for the CPU alone",
                  "build it again with nvcc on PATH");
    }
    std::string functor(static_cast<const char*>(launch.functor), launch.functor_bytes);
    std::string key = functor + key_of(launch.queue_on_gpu, launch.count);
    if (launch.functor_mask != nullptr)
      std::transform(functor.begin(), functor.end(), launch.functor_mask, key.begin(),
                     std::bit_and());
    queue_.submit('k' + key, [launch, functor = std::move(functor)](cudaStream_t stream) {
      Launch copy = launch;
      copy.functor = functor.data();
      check(static_cast<cudaError_t>(launch.queue_on_gpu(copy, stream)), "starting a kernel");
      return true;
    });
  }

  // cuBLAS is column-major, so it is asked for the transpose of c: b's transpose times a's.
  void multiply(const MatrixProduct& p, const float* a, const float* b, float* c) override {
    if (multiply_if_empty(p, c)) return;
    for (const float* matrix : {a, b, static_cast<const float*>(c)}) {
      require_aligned(matrix, kFloatBytes, "a matrix");
    }
    const std::string key =
        key_of('m', p.m, p.n, p.k, p.transpose_a, p.transpose_b, p.alpha, p.beta, p.batch, a, b, c);
    queue_.submit(key, [this, p, a, b, c](cudaStream_t) {
      check(cublasSgemmStridedBatched_64(cublas_.get(), p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                                         p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, p.n, p.m, p.k,
                                         &p.alpha, b, p.transpose_b ? p.k : p.n, p.k * p.n, a,
                                         p.transpose_a ? p.m : p.k, p.m * p.k, &p.beta, c, p.n,
                                         p.m * p.n, p.batch),
            "multiplying matrices");
      return true;
    });
  }

  Convolver& convolver(const Convolution& problem) override {
    if (convolver_ && problem.layout == Layout::kChannelsLast) return *converting_;
    return im2col_;
  }

  bool convolves_bf16(const Convolution& problem) const override {
    return multiplies_in_bf16() && problem.layout == Layout::kChannelsLast;
  }

  Index fallbacks() const override { return convolver_ ? convolver_->fallbacks() : 0; }

  std::vector<LibraryPlan> library_plans() const override {
    return convolver_ ? convolver_->plans() : std::vector<LibraryPlan>();
  }
  void adopt(const LibraryPlan& plan) override { convolver_->adopt(plan); }

  void zero(float* data, Index count) override {
    if (count == 0) return;
    queue_.submit(key_of('z', data, count), [=](cudaStream_t stream) {
      check(cudaMemsetAsync(data, 0, count * kFloatBytes, stream), "zeroing memory");
      return true;
    });
  }

  void copy(const float* from, float* to, Index count) override {
    if (from == to || count == 0) return;
    queue_.submit(key_of('d', from, to, count), [=](cudaStream_t stream) {
      check(cudaMemcpyAsync(to, from, count * kFloatBytes, cudaMemcpyDeviceToDevice, stream),
            kCopying);
      return true;
    });
  }

  void read(const float* from, std::span<float> to) override {
    cross(from, to.data(), std::ssize(to), cudaMemcpyDeviceToHost);
  }

  void write(std::span<const float> from, float* to) override {
    cross(from.data(), to, std::ssize(from), cudaMemcpyHostToDevice);
  }

 private:
  static constexpr const char* kCopying = "copying memory";

  // For where another error is on its way, or none can be thrown. A fault of the GPU's comes again.
  static void ignoring_errors(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error&) {
      return;
    }
  }

  void finish_gradients() {
    if (convolver_) convolver_->finish_gradients();
  }

  void cross(const float* from, float* to, Index count, cudaMemcpyKind kind) {
    finish_gradients();
    if (sums_) sums_->wait_for(queue_.stream());  // The copy would block, and hear of no error.
    if (count > 0)
      check(cudaMemcpyAsync(to, from, count * kFloatBytes, kind, queue_.stream()), kCopying);
    wait();
  }

  void start_cublas(bool tf32) {
    constexpr const char* kStarting = "starting cuBLAS";
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), kStarting);
    cublas_.reset(handle);
    check(cublasSetMathMode(handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
          kStarting);
    // In this order, because setting the stream discards the workspace.
    check(cublasSetStream(handle, stream_), kStarting);
    const Index bytes = Index{gpu_.architecture >= 90 ? 32 : 4} << 20;
    cublas_workspace_ = CudaDevice::allocate(bytes / kFloatBytes, "cuBLAS's workspace");
    check(cublasSetWorkspace(handle, cublas_workspace_.get(), bytes), kStarting);
  }

  int index_;
  Gpu gpu_;
  CommandQueue queue_;
  cudaStream_t stream_ = queue_.stream();  // For what need not follow the commands that wait.
  int plans_for_each_ = 1;
  Index steps_ = 0;
  std::exception_ptr fault_of_step_;  // One that came where none can be thrown.
  Memory arrivals_;
  Memory cublas_workspace_;
  Cublas cublas_;
  Cudnn cudnn_;
  Im2colConvolver im2col_;
  ConvertingConvolver fallback_{*this, im2col_, DataType::kFloat32};
  std::optional<CudnnConvolver> convolver_;
  std::optional<ConvertingConvolver> converting_;
  std::optional<NcclSums> sums_;
};

}  // namespace

Gpu describe_gpu(int index) {
  check(cudaSetDevice(index), "starting");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "starting");
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "starting");
  return {properties.name, 10 * properties.major + properties.minor, properties.multiProcessorCount,
          static_cast<Index>(total), static_cast<Index>(free)};
}

std::unique_ptr<Backend> open_gpu(int index, const DeviceOptions& options) {
  return std::make_unique<CudaDevice>(index, options);
}

}  // namespace lungo::cuda

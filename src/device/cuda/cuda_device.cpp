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

Cudnn start_cudnn(cudaStream_t stream) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "starting cuDNN");
  Cudnn cudnn(handle);
  check(cudnnSetStream(handle, stream), "starting cuDNN");
  return cudnn;
}

EngineRules rules_for(const Gpu& gpu, const DeviceOptions& options) {
  EngineRules rules{options.tf32, options.deterministic, options.workspace_bytes};
  for (const DeniedEngine& denied : options.denied_engines) {
    if (denied.architecture == gpu.architecture) rules.denied.insert(denied.engine);
  }
  return rules;
}

class CudaDevice : public Backend {
 public:
  // The libraries start first, because they fail obscurely once the GPU is full.
  CudaDevice(int index, const DeviceOptions& options)
      : Backend(options),
        index_(index),
        gpu_(describe_gpu(index)),
        im2col_(*this, options.workspace_bytes / kFloatBytes) {
    start_cublas(options.tf32);
    if (options.optimize && options.cudnn) cudnn_ = start_cudnn(stream_.get());
    CudaDevice::limit_workspace(options.workspace_bytes);
    if (process_group().workers() > 1) sums_.emplace(process_group(), stream_.get());
  }
  ~CudaDevice() override {
    sums_.reset();
    cudaStreamSynchronize(stream_.get());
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

  bool is_idle() const override { return cudaStreamQuery(stream_.get()) == cudaSuccess; }

  void begin_sum(float* values, Index count) override { sums_->begin(values, count); }
  void finish_sums() override { sums_->finish(); }

  MemoryRoom memory_room() const override {
    return {cuda_context_bytes(gpu_.multiprocessors), describe_gpu(index_).free_bytes,
            kCudaKernelsBytes};
  }

  void limit_workspace(Index bytes) override {
    Backend::limit_workspace(bytes);
    im2col_.prefer(bytes / kFloatBytes);
    if (!cudnn_) return;
    convolver_.emplace(*this, cudnn_.get(), rules_for(gpu_, options()), fallback_);
    converting_.emplace(*this, *convolver_,
                        multiplies_in_bf16() ? DataType::kBf16 : DataType::kFloat32);
  }

  Memory allocate(Index count, const std::string& purpose) override {
    const Index bytes = aligned(std::max<Index>(count, 1)) * kFloatBytes;
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) throw out_of_memory(purpose, bytes);
    check(status, "allocating memory");
    Memory memory(static_cast<float*>(block), Releaser<cudaFree>());
    require_aligned(block, kAlignmentBytes, "the memory that CUDA gave");
    return memory;
  }

  std::unique_ptr<Staging> make_staging(int slots, Index floats_each) override {
    return std::make_unique<PinnedStaging>(*this, index_, stream_.get(), slots, floats_each);
  }

  void wait() override { check(cudaStreamSynchronize(stream_.get()), "finishing its work"); }

  void launch(const Launch& launch) override {
    if (launch.queue_on_gpu == nullptr) {
      throw Error("its kernels were compiled for the CPU alone",
                  "build it again with nvcc on PATH");
    }
    check(static_cast<cudaError_t>(launch.queue_on_gpu(launch, stream_.get())),
          "starting a kernel");
  }

  // cuBLAS is column-major, so it is asked for the transpose of c: b's transpose times a's.
  void multiply(const MatrixProduct& p, const float* a, const float* b, float* c) override {
    if (multiply_if_empty(p, c)) return;
    for (const float* matrix : {a, b, static_cast<const float*>(c)}) {
      require_aligned(matrix, kFloatBytes, "a matrix");
    }
    check(cublasSgemmStridedBatched_64(cublas_.get(), p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
                                       p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, p.n, p.m, p.k,
                                       &p.alpha, b, p.transpose_b ? p.k : p.n, p.k * p.n, a,
                                       p.transpose_a ? p.m : p.k, p.m * p.k, &p.beta, c, p.n,
                                       p.m * p.n, p.batch),
          "multiplying matrices");
  }

  Convolver& convolver(const Convolution& problem) override {
    if (convolver_ && problem.layout == Layout::kChannelsLast) return *converting_;
    return im2col_;
  }

  bool convolves_bf16(const Convolution& problem) const override {
    return multiplies_in_bf16() && problem.layout == Layout::kChannelsLast;
  }

  Index fallbacks() const override { return convolver_ ? convolver_->fallbacks() : 0; }

  void zero(float* data, Index count) override {
    if (count == 0) return;
    check(cudaMemsetAsync(data, 0, count * kFloatBytes, stream_.get()), "zeroing memory");
  }

  void copy(const float* from, float* to, Index count) override {
    if (from != to) transfer(from, to, count, cudaMemcpyDeviceToDevice);
  }

  void read(const float* from, std::span<float> to) override {
    transfer(from, to.data(), std::ssize(to), cudaMemcpyDeviceToHost);
    wait();
  }

  void write(std::span<const float> from, float* to) override {
    transfer(from.data(), to, std::ssize(from), cudaMemcpyHostToDevice);
    wait();
  }

 private:
  void transfer(const float* from, float* to, Index count, cudaMemcpyKind kind) {
    if (count == 0) return;
    check(cudaMemcpyAsync(to, from, count * kFloatBytes, kind, stream_.get()), "copying memory");
  }

  void start_cublas(bool tf32) {
    constexpr const char* kStarting = "starting cuBLAS";
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), kStarting);
    cublas_.reset(handle);
    check(cublasSetMathMode(handle, tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
          kStarting);
    // In this order, because setting the stream discards the workspace.
    check(cublasSetStream(handle, stream_.get()), kStarting);
    const Index bytes = Index{gpu_.architecture >= 90 ? 32 : 4} << 20;
    cublas_workspace_ = CudaDevice::allocate(bytes / kFloatBytes, "cuBLAS's workspace");
    check(cublasSetWorkspace(handle, cublas_workspace_.get(), bytes), kStarting);
  }

  int index_;
  Gpu gpu_;
  Stream stream_ = make_stream();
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

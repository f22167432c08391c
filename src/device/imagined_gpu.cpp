// A GPU that is only planned for. Its convolutions ask for im2col's workspace, up to the limit,
// which few of cuDNN's engines exceed.
#include <fmt/core.h>

#include "base/units.hpp"
#include "device/alignment.hpp"
#include "device/converting_convolver.hpp"
#include "device/gpu.hpp"
#include "device/im2col_convolution.hpp"

namespace lungo {
namespace {

[[noreturn]] void cannot_run() {
  throw Error("a GPU that is only planned for cannot run anything");
}

class ImaginedGpu : public Backend {
 public:
  ImaginedGpu(Index total_bytes, const DeviceOptions& options)
      : Backend(options), total_bytes_(total_bytes), im2col_(*this, 0) {
    ImaginedGpu::limit_workspace(
        options.workspace_bytes.value_or(workspace_bytes_for(total_bytes)));
  }

  bool is_gpu() const override { return true; }
  std::string description() const override {
    return fmt::format("a GPU of {}", format_bytes(total_bytes_));
  }
  MemoryRoom memory_room() const override {
    // GPUs have up to 7 multiprocessors for each GiB, and 192 in all.
    const Index context = cuda_context_bytes(std::min<Index>(7 * total_bytes_ >> 30, 192));
    return {context, total_bytes_ - context, kCudaKernelsBytes + kWaitingGradientsBytes};
  }
  void limit_workspace(Index bytes) override {
    Backend::limit_workspace(bytes);
    im2col_.prefer(bytes / kFloatBytes);
  }
  Convolver& convolver(const Convolution& /*problem*/) override {
    return multiplies_in_bf16() ? static_cast<Convolver&>(in_bf16_) : im2col_;
  }
  bool multiplies_in_bf16() const override {
    return options().bf16 && options().optimize && options().cudnn;
  }
  bool convolves_bf16(const Convolution& problem) const override {
    return multiplies_in_bf16() && problem.layout == Layout::kChannelsLast;
  }

  Memory allocate(Index /*count*/, const std::string& /*purpose*/) override { cannot_run(); }
  std::unique_ptr<Staging> make_staging(int /*slots*/, Index /*floats*/) override { cannot_run(); }
  void begin_sum(float* /*values*/, Index /*count*/) override { cannot_run(); }
  void finish_sums() override { cannot_run(); }
  void wait() override { cannot_run(); }
  void launch(const Launch& /*launch*/) override { cannot_run(); }
  void multiply(const MatrixProduct& /*product*/, const float* /*a*/, const float* /*b*/,
                float* /*c*/) override {
    cannot_run();
  }
  void zero(float* /*data*/, Index /*count*/) override { cannot_run(); }
  void copy(const float* /*from*/, float* /*to*/, Index /*count*/) override { cannot_run(); }
  void read(const float* /*from*/, std::span<float> /*to*/) override { cannot_run(); }
  void write(std::span<const float> /*from*/, float* /*to*/) override { cannot_run(); }

 private:
  Index total_bytes_;
  Im2colConvolver im2col_;
  ConvertingConvolver in_bf16_{*this, im2col_, DataType::kBf16};
};

}  // namespace

std::unique_ptr<Backend> imagine_gpu(Index total_bytes, const DeviceOptions& options) {
  return std::make_unique<ImaginedGpu>(total_bytes, options);
}

}  // namespace lungo

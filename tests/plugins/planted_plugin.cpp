// A layer that copies its input through a kernel with the fault that the variable FAULT names.
#include <cstdlib>
#include <lungo/block.hpp>
#include <lungo/gradient_check.hpp>
#include <lungo/operands.hpp>

namespace {

using namespace lungo;

LUNGO_KERNEL void copy(Index i, const float* x, float* y) {
  y[i] = x[i];
}

// Both write the same value, so no order of the threads changes the result.
LUNGO_KERNEL void copy_twice(Index i, Index count, const float* x, float* y) {
  y[i % count] = x[i % count];
}

LUNGO_KERNEL void copy_packet(Index i, const float* x, float* y) {
  std::array<float, 4> values{};
  detail::load_run<4>(x + 4 * i, values.data());
  detail::store_run<4>(values.data(), y + 4 * i);
}

// It passes each value to another thread, through `passed`.
LUNGO_KERNEL void copy_in_block(const Block& block, Index /*only*/, Index count, bool waits,
                                const float* x, float* passed, float* y) {
  for (const Index i : block.share(count)) passed[count - 1 - i] = x[i];
  if (waits) block.sync();
  for (const Index i : block.share(count)) y[count - 1 - i] = passed[i];
}

LUNGO_KERNEL void copy_through_shared(const Block& block, Index /*only*/, Index count,
                                      const float* x, float* y) {
  float* passed = y;
#ifdef __CUDA_ARCH__
  __shared__ float shared[Block::kGpuThreads];
  passed = shared;
#endif
  for (const Index i : block.share(count)) passed[i] = x[i];
  for (const Index i : block.share(count)) y[count - 1 - i] = passed[count - 1 - i];
}

LUNGO_KERNEL void copy_and_sleep(Index i, const float* x, float* y) {
#ifdef __CUDA_ARCH__
  if (i < 0) __nanosleep(1);
#endif
  y[i] = x[i];
}

class Planted : public Layer {
 public:
  explicit Planted(const LayerSpec& /*spec*/) {}

  void declare(Declaration& d) const override {
    d.output(d.inputs[0]);
    d.inputs_without_gradient = {0};
  }
  void reserve(Reservation& r) const override { r.forward_scratch = {r.inputs[0].count()}; }

  void forward(const Context& c) const override {
    const char* named = std::getenv("FAULT");
    const std::string_view fault = c.device.is_gpu() && named != nullptr ? named : "";
    const Index count = c.inputs[0].count();
    const float* x = c.inputs[0].data;
    float* y = c.outputs[0].data;
    static const std::array<float, 4> kOnHost{};
    if (fault == "blocks race") parallel_for<copy_twice>(c.device, 2 * count, count, x, y);
    if (fault == "shared race") parallel_for<copy_through_shared>(c.device, Blocks{1}, count, x, y);
    if (fault == "misaligned") parallel_for<copy_packet>(c.device, 1, x + 1, y);
    if (fault == "stray") parallel_for<copy>(c.device, 1, static_cast<const float*>(nullptr), y);
    if (fault == "host") parallel_for<copy>(c.device, 1, kOnHost.data(), y);
    if (fault == "instruction") parallel_for<copy_and_sleep>(c.device, count, x, y);
    parallel_for<copy_in_block>(c.device, Blocks{1}, count, fault != "threads race", x,
                                c.scratch[0].data, y);
  }
};

const RegisterLayer<Planted> kPlanted({.name = "Planted",
                                       .summary = "Copies its input.",
                                       .has_gradient = false,
                                       .cases = [](verify::Cases& c) {
                                         c.add("plain", "", {verify::normal({256})});
                                       }});

}  // namespace

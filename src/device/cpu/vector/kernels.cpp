// Highway includes this file again for each instruction set.
#include "device/cpu/vector/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/vector/kernels.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace lungo::cpu::HWY_NAMESPACE {
namespace {

#include "device/cpu/vector/lanes-inl.hpp"
// These build on it.
#include "device/cpu/vector/measure-inl.hpp"
#include "device/cpu/vector/packing-inl.hpp"
#include "device/cpu/vector/product-inl.hpp"
#include "device/cpu/vector/taps-inl.hpp"
#include "device/cpu/vector/transform-inl.hpp"
// And these on the product and on the transforms.
#include "device/cpu/vector/pairs-inl.hpp"
#include "device/cpu/vector/quads-inl.hpp"
#include "device/cpu/vector/strided-inl.hpp"
#include "device/cpu/vector/winograd-inl.hpp"

constexpr Kernels kKernels = {kInstructionSet, kLanes,    kPanel,       multiply<Floats>,
                              spread,          transpose, copy_windows, add,
                              kSameSize,       kHalving,  kDoubling,    weigh_taps,
                              correlate_taps,  measure,   pairs,        quads};

}  // namespace
}  // namespace lungo::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lungo::cpu {

std::vector<const Kernels*> runnable_kernels() {
  std::vector<const Kernels*> found;
  [[maybe_unused]] const auto offer = [&](std::int64_t target, const Kernels& kernels) {
    if ((hwy::SupportedTargets() & target) != 0) found.push_back(&kernels);
  };
#if HWY_TARGETS & HWY_AVX3
  offer(HWY_AVX3, N_AVX3::kKernels);
#endif
#if HWY_TARGETS & HWY_AVX2
  offer(HWY_AVX2, N_AVX2::kKernels);
#endif
#if HWY_TARGETS & HWY_SSE4
  offer(HWY_SSE4, N_SSE4::kKernels);
#endif
#if HWY_TARGETS & HWY_NEON
  offer(HWY_NEON, N_NEON::kKernels);
#endif
  return found;
}

}  // namespace lungo::cpu
#endif

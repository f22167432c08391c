#include "device/cpu/convolvers/chooser.hpp"

#include "device/cpu/convolvers/filter_packer.hpp"

namespace lungo::cpu {

namespace {

// On Intel's cores, the instruction for pairs is slower than two of float32.
bool pairs_are_fast() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

}  // namespace

std::optional<Crew> crew_for(const Backend& device, Index most_lanes) {
  const DeviceOptions& options = device.options();
  const bool wants_pairs =
      options.bf16 && !options.emulate_amx && (options.emulate_bf16 || pairs_are_fast());
  for (const Kernels* kernels : runnable_kernels()) {
    if (kernels->lanes > most_lanes) continue;
    const PairKernels* pairs = wants_pairs ? kernels->pairs() : nullptr;
    if (wants_pairs && options.emulate_bf16 && pairs == nullptr) continue;
    if (pairs != nullptr && pairs->is_emulated && !options.emulate_bf16) pairs = nullptr;
    return Crew{*kernels, device.threads(), pairs};
  }
  return std::nullopt;
}

Chooser::Chooser(const Crew& crew)
    : crew_(crew),
      winograd_(make_winograd(crew)),
      direct_(make_direct(crew)),
      depthwise_(make_depthwise(crew)),
      int8_(make_int8(crew)) {}

Convolver* Chooser::convolver_for(const Convolution& p) const {
  if (p.layout != Layout::kChannelsLast) return nullptr;
  if (p.groups == 1)
    return winograd_pays(p, multiplies_in_bf16()) ? winograd_.get() : direct_.get();
  return p.groups == p.in_channels && p.groups == p.out_channels ? depthwise_.get() : nullptr;
}

const Int8Convolver* Chooser::int8_convolver_for(const Convolution& p) const {
  return p.layout == Layout::kChannelsLast && p.groups == 1 ? int8_.get() : nullptr;
}

// Direct products in float32 read no bf16.
bool Chooser::convolves_bf16(const Convolution& p) const {
  return convolver_for(p) != nullptr && (multiplies_in_bf16() || p.groups > 1);
}

// A last panel that is not full would need more room than its filters have.
bool Chooser::can_pack_filters(const Convolution& p) const {
  return p.layout == Layout::kChannelsLast && p.groups == 1 &&
         p.out_channels % crew_.kernels.panel == 0;
}

void Chooser::pack_filters(const Tensor& filters) const {
  pack_in_place(crew_.kernels, filters);
}

}  // namespace lungo::cpu

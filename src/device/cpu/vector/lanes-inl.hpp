// The vectors of one instruction set. Like each `-inl` file, it is a part of kernels.cpp.

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> kFloats;
using Vector = hn::Vec<hn::ScalableTag<float>>;

constexpr Index kLanes = hn::MaxLanes(kFloats);
static_assert(kLanes <= kMostLanes);

// A product keeps six rows of a panel in registers, of which there are 32 or 16.
constexpr int kPanelVectors = kLanes == 16 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr Index kPanel = kPanelVectors * kLanes;

constexpr const char* kInstructionSet = HWY_ARCH_ARM   ? "NEON"
                                        : kLanes == 16 ? "AVX-512"
                                        : kLanes == 8  ? "AVX2"
                                                       : "SSE4";

// An array of vectors stays in registers only if every loop over it is unrolled.
#undef LUNGO_UNROLLED
#define LUNGO_UNROLLED _Pragma("GCC unroll 36")

HWY_INLINE Vector all(float value) {
  return hn::Set(kFloats, value);
}

HWY_INLINE Vector load(const float* from) {
  return hn::LoadU(kFloats, from);
}

HWY_INLINE void store(Vector values, float* to) {
  hn::StoreU(values, kFloats, to);
}

// A line that is only read first would have to be asked for again, of the core that had it last.
HWY_INLINE void fetch_to_write(const void* line) {
#if HWY_ARCH_X86
  asm volatile("prefetchw (%0)" : : "r"(line));  // GCC's builtin needs it named among the targets.
#else
  __builtin_prefetch(line, 1);
#endif
}

constexpr hn::RebindToUnsigned<hn::ScalableTag<float>> kWords;
constexpr hn::Rebind<std::uint16_t, hn::ScalableTag<float>> kHalves;
using Words = hn::Vec<decltype(kWords)>;

// The upper half of each word is the nearest bf16, as Bf16 rounds.
HWY_INLINE Words rounded(Vector values) {
  const Words bits = hn::BitCast(kWords, values);
  const Words to_even = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
  const auto is_number = hn::RebindMask(kWords, hn::Eq(values, values));
  return hn::Add(bits, hn::IfThenElseZero(is_number, hn::Add(to_even, hn::Set(kWords, 0x7FFF))));
}

HWY_INLINE Vector load(const Bf16* from) {
  const Words bits = hn::PromoteTo(kWords, hn::LoadU(kHalves, &from->bits));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
}

HWY_INLINE void store(Vector values, Bf16* to) {
  constexpr hn::RebindToSigned<decltype(kWords)> kSigned;
  const Words bits = hn::ShiftRight<16>(rounded(values));
  hn::StoreU(hn::DemoteTo(kHalves, hn::BitCast(kSigned, bits)), kHalves, &to->bits);
}

// Masked loads may fault past the end of an array on some CPUs.
template <typename T>
HWY_INLINE Vector load_first(const T* from, Index count) {
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT && std::is_same_v<T, float>)
    return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
  std::array<float, kLanes> lanes{};
  for (Index i = 0; i < count; ++i) lanes[i] = from[i];
  return load(lanes.data());
}

template <typename T>
HWY_INLINE Vector load_up_to(const T* from, Index count) {
  return count >= kLanes ? load(from) : load_first(from, count);
}

template <typename Function>
void activate_with(const Activation& activation, float* values, Index count) {
  const Function function = std::get<Function>(activation);
  for (Index i = 0; i < count; ++i) values[i] = function(values[i]);
}

template <typename... Functions>
constexpr auto activators(const std::variant<Functions...>& /*any*/) {
  return std::array{&activate_with<Functions>...};
}

// ReLU costs less than a call. The others pass through the nearest cache, so that no kernel has to
// be compiled for each of them. Even a call that is not made costs registers, hence `MayCall`.
template <bool MayCall, int Pixels, int Count>
HWY_INLINE void activate(Vector (&sums)[Pixels][Count], const Activation& activation) {
  const auto* relu = std::get_if<activations::Relu>(&activation);
  if (relu != nullptr && relu->slope == 0) {
    LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) {
      Vector& sum = sums[i / Count][i % Count];
      sum = hn::IfThenZeroElse(hn::Lt(sum, all(0)), sum);
    }
  } else if (relu != nullptr) {
    LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) {
      Vector& sum = sums[i / Count][i % Count];
      sum = hn::IfThenElse(hn::Gt(sum, all(0)), sum, hn::Mul(sum, all(relu->slope)));
    }
  } else if (MayCall && !is_identity(activation)) {
    static constexpr auto kActivators = activators(Activation());
    alignas(64) float values[Pixels * Count * kLanes];
    LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i)
        store(sums[i / Count][i % Count], values + i * kLanes);
    kActivators[activation.index()](activation, values, Pixels * Count * kLanes);
    LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) sums[i / Count][i % Count] =
        load(values + i * kLanes);
  }
}

// Writes the sums of `Count` whole vectors of channels through the epilogue, at `Pixels` places.
template <bool MayCall = true, int Pixels, int Count, typename T>
HWY_INLINE void write(Vector (&sums)[Pixels][Count], const EpilogueOperands& epilogue,
                      Index channel, const Index (&places)[Pixels], T* y) {
  if (epilogue.scale != nullptr) {
    LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
      const Vector scale = load(epilogue.scale + channel + v * kLanes);
      const Vector shift =
          epilogue.shift != nullptr ? load(epilogue.shift + channel + v * kLanes) : all(0);
      LUNGO_UNROLLED for (int p = 0; p < Pixels; ++p) sums[p][v] =
          hn::MulAdd(sums[p][v], scale, shift);
    }
  } else if (epilogue.shift != nullptr) {
    LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) {
      Vector& sum = sums[i / Count][i % Count];
      sum = hn::Add(sum, load(epilogue.shift + channel + i % Count * kLanes));
    }
  }
  if (const T* addend = epilogue.addend.as<T>()) {
    LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) {
      Vector& sum = sums[i / Count][i % Count];
      sum = hn::Add(sum, load(addend + places[i / Count] + channel + i % Count * kLanes));
    }
  }
  activate<MayCall>(sums, epilogue.activation);
  LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) {
    store(sums[i / Count][i % Count], y + places[i / Count] + channel + i % Count * kLanes);
  }
}

// The same for any number of channels at one place, from memory.
template <typename T>
HWY_NOINLINE void write_some(const float* sums, Index count, const EpilogueOperands& epilogue,
                             Index channel, Index place, T* y) {
  const T* addend = epilogue.addend.as<T>();
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector whole[1][1] = {{load(sums + i)}};
    write(whole, epilogue, channel + i, {place}, y);
  }
  if (i == count) return;
  const Index left = count - i;
  Vector last[1][1] = {{load_first(sums + i, left)}};
  Vector& sum = last[0][0];
  channel += i;
  if (epilogue.scale != nullptr) sum = hn::Mul(sum, load_first(epilogue.scale + channel, left));
  if (epilogue.shift != nullptr) sum = hn::Add(sum, load_first(epilogue.shift + channel, left));
  if (addend != nullptr) sum = hn::Add(sum, load_first(addend + place + channel, left));
  activate<true>(last, epilogue.activation);
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT && std::is_same_v<T, float>)
    return hn::BlendedStore(sum, hn::FirstN(kFloats, left), kFloats, y + place + channel);
  std::array<T, kLanes> lanes;
  store(sum, lanes.data());
  std::memcpy(y + place + channel, lanes.data(), left * sizeof(T));
}

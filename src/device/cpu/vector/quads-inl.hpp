// Products of bytes, summed in whole numbers. These travel as the bits of a Vector.

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4

constexpr hn::Repartition<std::int16_t, hn::ScalableTag<float>> kShorts;
constexpr hn::RebindToSigned<hn::ScalableTag<float>> kInts;
constexpr hn::Rebind<std::uint8_t, hn::ScalableTag<float>> kBytes;
using Shorts = hn::Vec<decltype(kShorts)>;
using Ints = hn::Vec<decltype(kInts)>;

// Highway 1.0 lacks the two instructions that multiply, and add neighbouring products.
#undef LUNGO_X86
#if HWY_TARGET == HWY_AVX3
#define LUNGO_X86(name) _mm512_##name
#elif HWY_TARGET == HWY_AVX2
#define LUNGO_X86(name) _mm256_##name
#else
#define LUNGO_X86(name) _mm_##name
#endif

HWY_INLINE Vector start_run(Vector a, Vector b, Vector /*run*/) {
  return hn::BitCast(kFloats, Shorts{LUNGO_X86(maddubs_epi16)(hn::BitCast(kInts, a).raw,
                                                              hn::BitCast(kInts, b).raw)});
}

HWY_INLINE Vector add_to_run(Vector a, Vector b, Vector run) {
  Shorts sum = hn::Add(hn::BitCast(kShorts, run), hn::BitCast(kShorts, start_run(a, b, run)));
  asm("" : "+v"(sum.raw));  // Or the compiler regroups the run, and spills its products.
  return hn::BitCast(kFloats, sum);
}

HWY_INLINE Vector add_run(Vector run, Vector sum) {
  const Ints widened{LUNGO_X86(madd_epi16)(hn::BitCast(kInts, run).raw, hn::Set(kShorts, 1).raw)};
  return hn::BitCast(kFloats, hn::Add(hn::BitCast(kInts, sum), widened));
}

HWY_INLINE Vector add_quads(Vector a, Vector b, Vector sum) {
  return add_run(start_run(a, b, sum), sum);
}

template <Vector (*AddProduct)(Vector, Vector, Vector)>
struct Quads : LineByLine<AddProduct> {
  static HWY_INLINE Vector as_floats(Vector sum) {
    return hn::ConvertTo(kFloats, hn::BitCast(kInts, sum));
  }
};

// Five multiplying instructions for four lines, in place of eight. The runs take the registers.
struct QuadsInRuns : Quads<add_quads> {
  static constexpr Index kLines = Int8Order::kPairsInRun;

  template <int Rows, int Vectors>
  static HWY_INLINE void add_lines(Vector (&sums)[Rows][Vectors], const float* const (&a)[Rows],
                                   Index at, const float* b) {
    Vector runs[Rows][Vectors] = {};
    add_line<start_run>(runs, a, at, b);
    LUNGO_UNROLLED for (Index line = 1; line < kLines; ++line)
        add_line<add_to_run>(runs, a, at + line, b + line * kPanel);
    LUNGO_UNROLLED for (int i = 0; i < Rows * Vectors; ++i) {
      Vector& sum = sums[i / Vectors][i % Vectors];
      sum = add_run(runs[i / Vectors][i % Vectors], sum);
    }
    asm("" : "+m"(sums));
  }
};

// What is too low, for a byte or for an int, saturates by itself.
HWY_INLINE void store_bytes(Vector steps, Ints zero_point, std::uint8_t* to) {
  const Ints whole{LUNGO_X86(cvtps_epi32)(hn::Min(steps, all(255)).raw)};
  hn::StoreU(hn::DemoteTo(kBytes, hn::Add(whole, zero_point)), kBytes, to);
}

void quantize(ConstValues values, Index pixels, Index channels, const Quantization& how,
              std::uint8_t* to, Index step) {
  const Vector inverse = all(1 / how.scale);
  const Ints zero_point = hn::Set(kInts, how.zero_point);
  const float* from = values.as<float>();
  const Index from_step = channels + values.gap;
  // A last vector may reach into the next pixels, whose own bytes are written later.
  const Index reach = divide_up(channels, kLanes) * kLanes;
  for (Index pixel = 0; pixel < pixels; ++pixel, from += from_step, to += step) {
    const Index whole = pixel + kLanes < pixels ? reach : channels / kLanes * kLanes;
    for (Index c = 0; c < whole; c += kLanes)
      store_bytes(hn::Mul(load(from + c), inverse), zero_point, to + c);
    if (whole >= channels) continue;
    std::array<std::uint8_t, kLanes> last;
    store_bytes(hn::Mul(load_first(from + whole, channels - whole), inverse), zero_point,
                last.data());
    std::memcpy(to + whole, last.data(), divide_up(channels - whole, 4) * 4);
  }
}

#if HWY_TARGET == HWY_AVX3
HWY_INLINE Vector add_quads_by_vnni(Vector a, Vector b, Vector sum) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}
#endif

const QuadKernels* quads() {
#if HWY_TARGET == HWY_AVX3
  static constexpr QuadKernels kVnni = {quantize, multiply<Quads<add_quads_by_vnni>>,
                                        multiply<Quads<add_quads_by_vnni>>};
  if (__builtin_cpu_supports("avx512vnni")) return &kVnni;
#endif
  static constexpr QuadKernels kWithoutVnni = {quantize, multiply<Quads<add_quads>>,
                                               multiply<QuadsInRuns>};
  return &kWithoutVnni;
}

#else

const QuadKernels* quads() {
  return nullptr;
}

#endif

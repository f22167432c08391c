// Products of bf16 factors, summed in float32.

HWY_INLINE Words upper_half(Words words) {
  return hn::And(words, hn::Set(kWords, 0xFFFF0000));
}

HWY_INLINE Vector add_pairs(Vector a, Vector b, Vector sum) {
#if HWY_TARGET == HWY_AVX3
  // Highway 1.0 lacks this instruction, and its intrinsic cannot be inlined into plain AVX-512.
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  const Words of_a = hn::BitCast(kWords, a);
  const Words of_b = hn::BitCast(kWords, b);
  sum = hn::MulAdd(hn::BitCast(kFloats, upper_half(of_a)), hn::BitCast(kFloats, upper_half(of_b)),
                   sum);
  return hn::MulAdd(hn::BitCast(kFloats, hn::ShiftLeft<16>(of_a)),
                    hn::BitCast(kFloats, hn::ShiftLeft<16>(of_b)), sum);
#endif
}

struct Pairs : LineByLine<add_pairs> {
  static constexpr bool kWritesBf16 = true;
};

void pair_along(const float* from, Index count, float* to) {
  for (Index i = 0; i < count; i += kLanes) {
    // Through memcpy, because the compiler takes floats and bf16 never to overlap.
    std::array<Bf16, kLanes> halves;
    store(load_up_to(from + i, count - i), halves.data());
    std::memcpy(to + i / 2, halves.data(), sizeof halves);
  }
}

template <typename T>
HWY_INLINE Words in_upper_half(const T* from, Index count) {
  const Vector values = load_up_to(from, count);
  return std::is_same_v<T, Bf16> ? hn::BitCast(kWords, values) : upper_half(rounded(values));
}

template <typename T>
void spread_pairs_of(TensorView<const T> values, Index rows, Index columns, const Panels& panels) {
  const T* from = values.data;
  const Index step = columns + values.gap;
  const Panels to = panels;
  for (Index row = 0; row < rows; row += 2, from += 2 * step) {
    float* panel = to.data + row / 2 * to.width;
    Index within = 0;
    for (Index column = 0; column < columns; column += kLanes) {
      Words both = hn::ShiftRight<16>(in_upper_half(from + column, columns - column));
      if (row + 1 < rows)
        both = hn::Or(both, in_upper_half(from + step + column, columns - column));
      store(hn::BitCast(kFloats, both), panel + within);
      within += kLanes;
      if (within < to.width) continue;
      within = 0;
      panel += to.panel_step;
    }
  }
}

void spread_pairs(ConstValues from, Index rows, Index columns, const Panels& to) {
  with_views(from.type, [&](auto as) { spread_pairs_of(as(from), rows, columns, to); });
}

const PairKernels* pairs() {
  static constexpr PairKernels kPairKernels = {HWY_TARGET != HWY_AVX3, multiply<Pairs>, pair_along,
                                               spread_pairs};
#if HWY_TARGET == HWY_AVX3
  if (!__builtin_cpu_supports("avx512bf16")) return nullptr;
#endif
  return &kPairKernels;
}

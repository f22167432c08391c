// The matrix product.

// One step along the depth, for a patch of sums.
template <Vector (*AddProduct)(Vector, Vector, Vector), int Rows, int Vectors>
HWY_INLINE void add_line(Vector (&sums)[Rows][Vectors], const float* const (&a)[Rows], Index at,
                         const float* b) {
  Vector line[Vectors];
  LUNGO_UNROLLED for (int v = 0; v < Vectors; ++v) line[v] = load(b + v * kLanes);
  LUNGO_UNROLLED for (int r = 0; r < Rows; ++r) {
    const Vector factor = all(a[r][at]);
    LUNGO_UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v] =
        AddProduct(factor, line[v], sums[r][v]);
  }
}

// What a kind of factors need not say.
template <Vector (*AddProduct)(Vector, Vector, Vector)>
struct LineByLine {
  static constexpr bool kWritesBf16 = false;
  static constexpr Index kLines = 1;

  template <int Rows, int Vectors>
  static HWY_INLINE void add_lines(Vector (&sums)[Rows][Vectors], const float* const (&a)[Rows],
                                   Index at, const float* b) {
    add_line<AddProduct>(sums, a, at, b);
  }
  static HWY_INLINE Vector as_floats(Vector sum) { return sum; }
};

HWY_INLINE Vector add_floats(Vector a, Vector b, Vector sum) {
  return hn::MulAdd(a, b, sum);
}

using Floats = LineByLine<add_floats>;

constexpr Index kDepthBetweenFetches = 32;

// Fetches a few lines at a time, so that memory works while the multipliers do.
class Fetcher {
 public:
  Fetcher(std::span<const float> floats, Index calls)
      : floats_(floats),
        each_(floats.empty()
                  ? 0
                  : kLineFloats * std::min(divide_up(std::ssize(floats), calls * kLineFloats),
                                           kDepthBetweenFetches)) {}

  HWY_INLINE void fetch() {
    const Index end = std::min<Index>(done_ + each_, std::ssize(floats_));
    for (Index i = done_; i < end; i += kLineFloats) __builtin_prefetch(&floats_[i], 0, 2);
    done_ = end;
  }

 private:
  std::span<const float> floats_;
  Index each_;
  Index done_ = 0;
};

template <int Rows, int Vectors, typename T>
HWY_INLINE void write_patch(Vector (&sums)[Rows][Vectors], const Product& p, Index column,
                            const Index (&places)[Rows], T* c) {
  if (column + Vectors * kLanes <= p.columns) return write(sums, p.epilogue, column, places, c);
  float spilled[Rows][Vectors * kLanes];
  LUNGO_UNROLLED for (int i = 0; i < Rows * Vectors; ++i) {
    store(sums[i / Vectors][i % Vectors], &spilled[i / Vectors][i % Vectors * kLanes]);
  }
  for (int r = 0; r < Rows; ++r)
    write_some(spilled[r], p.columns - column, p.epilogue, column, places[r], c);
}

// `Rows` rows by `Vectors` vectors of a panel, all held in registers.
template <typename Factors, int Rows, int Vectors>
void multiply_patch(const Product& p, Index row, Index column, const float* b,
                    std::array<Fetcher, 2>& fetchers) {
  Vector totals[Rows][Vectors];
  const float* a[Rows];
  LUNGO_UNROLLED for (int r = 0; r < Rows; ++r) {
    a[r] = p.a + (row + r) * p.a_row_step;
    LUNGO_UNROLLED for (int v = 0; v < Vectors; ++v) totals[r][v] = all(0);
  }

  Index places[Rows];
  LUNGO_UNROLLED for (int r = 0; r < Rows; ++r) {
    places[r] = p.c_rows != nullptr ? p.c_rows[row + r] : (row + r) * p.c_row_step;
  }
  if (p.c_rows != nullptr) {
    const int halves = Factors::kWritesBf16 && p.c.is_bf16() ? 1 : 0;
    const float* addend = p.epilogue.addend.words();
    LUNGO_UNROLLED for (int r = 0; r < Rows; ++r) {
      const Index place = column + places[r];
      LUNGO_UNROLLED for (Index i = 0; i < Vectors * kLanes; i += kLineFloats) {
        fetch_to_write(p.c.words() + ((place + i) >> halves));
        if (addend != nullptr) __builtin_prefetch(addend + ((place + i) >> halves));
      }
    }
  }

  const Index step = p.a_depth_step;
  Index at = 0;
  for (Index left = p.depth; left > 0; left -= kDepthBetweenFetches) {
    LUNGO_UNROLLED for (Fetcher& fetcher : fetchers) fetcher.fetch();
    const float* end = b + std::min(left, kDepthBetweenFetches) * kPanel;
    for (; b != end; at += Factors::kLines * step, b += Factors::kLines * kPanel)
      Factors::add_lines(totals, a, at, b);
  }

  Vector sums[Rows][Vectors];
  LUNGO_UNROLLED for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] =
      Factors::as_floats(totals[i / Vectors][i % Vectors]);
  if constexpr (Factors::kWritesBf16) {
    if (p.c.is_bf16()) return write_patch(sums, p, column, places, p.c.as<Bf16>());
  }
  write_patch(sums, p, column, places, p.c.as<float>());
}

template <typename Factors, int... Shape>
constexpr auto patches_for(std::integer_sequence<int, Shape...> /*shapes*/) {
  return std::array{
      &multiply_patch<Factors, Shape / kPanelVectors + 1, Shape % kPanelVectors + 1>...};
}

template <typename Factors>
void multiply(const Product& p) {
  static constexpr auto kPatches =
      patches_for<Factors>(std::make_integer_sequence<int, kProductRows * kPanelVectors>());
  Index bands = divide_up(p.rows, kProductRows);
  const Index fetches = std::max<Index>(
      bands * divide_up(p.columns, kPanel) * divide_up(p.depth, kDepthBetweenFetches), 1);
  std::array<Fetcher, 2> fetchers = {Fetcher(p.ahead[0], fetches), Fetcher(p.ahead[1], fetches)};
  for (Index row = 0; bands > 0; --bands) {
    // A patch of few rows waits for its own sums, so the bands are made equal.
    const Index rows = divide_up(p.rows - row, bands);
    const float* b = p.b;
    for (Index column = 0; column < p.columns; column += kPanel, b += p.b_panel_step) {
      const Index vectors = divide_up(std::min(kPanel, p.columns - column), kLanes);
      kPatches[(rows - 1) * kPanelVectors + vectors - 1](p, row, column, b, fetchers);
    }
    row += rows;
  }
}

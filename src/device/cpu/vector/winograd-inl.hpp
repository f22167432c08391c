// The transforms of Winograd's F(4x4, 3x3), each lane a channel. Along one axis,
//
//   tile = A' (G taps * B' window)    and    d taps = G' (A d tile * B' window).
//
// They evaluate polynomials at 0, +-a, +-b and infinity. The usual 1 and 2 round several times
// worse.

constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kAa = kA * kA;
constexpr float kBb = kB * kB;
// The denominators of Lagrange's polynomials, inverted.
constexpr float kShareOfZero = 1 / (kAa * kBb);
constexpr float kShareOfA = 1 / (2 * kAa * (kAa - kBb));
constexpr float kShareOfB = 1 / (2 * kBb * (kBb - kAa));

HWY_INLINE Vector plus(Vector sum, float factor, Vector values) {
  return hn::MulAdd(all(factor), values, sum);
}

HWY_INLINE Vector minus(Vector sum, float factor, Vector values) {
  return hn::NegMulAdd(all(factor), values, sum);
}

HWY_INLINE Vector times(float factor, Vector values) {
  return hn::Mul(all(factor), values);
}

// B'
HWY_INLINE void window_line(const Vector (&d)[6], Vector (&p)[6]) {
  const Vector even_a = minus(d[4], kBb, d[2]);
  const Vector odd_a = minus(d[3], kBb, d[1]);
  const Vector even_b = minus(d[4], kAa, d[2]);
  const Vector odd_b = minus(d[3], kAa, d[1]);
  p[0] = minus(even_a, kAa, minus(d[2], kBb, d[0]));
  p[1] = plus(even_a, kA, odd_a);
  p[2] = minus(even_a, kA, odd_a);
  p[3] = plus(even_b, kB, odd_b);
  p[4] = minus(even_b, kB, odd_b);
  p[5] = minus(minus(d[5], kBb, d[3]), kAa, odd_a);
}

// A
HWY_INLINE void tile_line(const Vector (&d)[4], Vector (&p)[6]) {
  const Vector even_a = plus(d[0], kAa, d[2]);
  const Vector odd_a = plus(d[1], kAa, d[3]);
  const Vector even_b = plus(d[0], kBb, d[2]);
  const Vector odd_b = plus(d[1], kBb, d[3]);
  p[0] = d[0];
  p[1] = plus(even_a, kA, odd_a);
  p[2] = minus(even_a, kA, odd_a);
  p[3] = plus(even_b, kB, odd_b);
  p[4] = minus(even_b, kB, odd_b);
  p[5] = d[3];
}

// A'
HWY_INLINE void line_of_tile(const Vector (&p)[6], Vector (&y)[4]) {
  const Vector even_a = hn::Add(p[1], p[2]);
  const Vector odd_a = times(kA, hn::Sub(p[1], p[2]));
  const Vector even_b = hn::Add(p[3], p[4]);
  const Vector odd_b = times(kB, hn::Sub(p[3], p[4]));
  y[0] = hn::Add(p[0], hn::Add(even_a, even_b));
  y[1] = hn::Add(odd_a, odd_b);
  y[2] = plus(times(kAa, even_a), kBb, even_b);
  y[3] = plus(plus(p[5], kAa, odd_a), kBb, odd_b);
}

// G
HWY_INLINE void taps_line(const Vector (&g)[3], Vector (&p)[6]) {
  const Vector even_a = times(kShareOfA, plus(g[0], kAa, g[2]));
  const Vector even_b = times(kShareOfB, plus(g[0], kBb, g[2]));
  p[0] = times(kShareOfZero, g[0]);
  p[1] = plus(even_a, kShareOfA * kA, g[1]);
  p[2] = minus(even_a, kShareOfA * kA, g[1]);
  p[3] = plus(even_b, kShareOfB * kB, g[1]);
  p[4] = minus(even_b, kShareOfB * kB, g[1]);
  p[5] = g[2];
}

// G'
HWY_INLINE void line_of_taps(const Vector (&p)[6], Vector (&g)[3]) {
  const Vector even_a = times(kShareOfA, hn::Add(p[1], p[2]));
  const Vector even_b = times(kShareOfB, hn::Add(p[3], p[4]));
  g[0] = plus(hn::Add(even_a, even_b), kShareOfZero, p[0]);
  g[1] = plus(times(kShareOfA * kA, hn::Sub(p[1], p[2])), kShareOfB * kB, hn::Sub(p[3], p[4]));
  g[2] = plus(plus(p[5], kAa, even_a), kBb, even_b);
}

// Applies `Line` down the columns of a square, and then along its rows. `to` takes a row at a time.
template <int In, int Out, void (*Line)(const Vector (&)[In], Vector (&)[Out]), typename T,
          typename To>
HWY_INLINE void transform(const T* from, Index row_step, Index column_step, const To& to) {
  Vector half[Out][In];
  LUNGO_UNROLLED for (int column = 0; column < In; ++column) {
    Vector in[In];
    Vector out[Out];
    LUNGO_UNROLLED for (int row = 0; row < In; ++row) {
      in[row] = load(from + row * row_step + column * column_step);
    }
    Line(in, out);
    LUNGO_UNROLLED for (int row = 0; row < Out; ++row) half[row][column] = out[row];
  }
  LUNGO_UNROLLED for (int row = 0; row < Out; ++row) {
    Vector out[Out];
    Line(half[row], out);
    to.put(row, out);
  }
}

// The values of a square, evenly spaced.
struct Spaced {
  template <int Side>
  HWY_INLINE void put(int row, const Vector (&line)[Side]) const {
    LUNGO_UNROLLED for (int column = 0; column < Side; ++column) {
      store(line[column], first + (row * Side + column) * step);
    }
  }

  float* first;
  Index step;
};

// A tile that lies wholly inside its image.
template <bool MayCall, typename T>
struct WholeTile {
  HWY_INLINE void put(int row, const Vector (&line)[kTileSide]) const {
    Vector sums[kTileSide][1];
    Index places[kTileSide];
    LUNGO_UNROLLED for (int column = 0; column < kTileSide; ++column) {
      sums[column][0] = line[column];
      places[column] = tile.origin + row * tile.row_step + column * tile.column_step;
    }
    write<MayCall>(sums, epilogue, channel, places, y);
  }

  const Tile& tile;
  const EpilogueOperands& epilogue;
  Index channel;
  T* y;
};

constexpr bool is_whole(const Tile& tile, int side) {
  return tile.top == 0 && tile.left == 0 && tile.bottom == side && tile.right == side;
}

template <int Side, void (*Line)(const Vector (&)[Side], Vector (&)[kWindowSide]), typename T>
void pixels_to_points(const T* x, const Tile& given, Index channels, const Panels& panels) {
  const Tile tile = given;
  const Panels to = panels;
  const bool whole = is_whole(tile, Side);
  T padded[Side][Side][kLanes];
  if (!whole) std::memset(padded, 0, sizeof padded);

  float* panel = to.data;
  Index within = 0;
  for (Index c = 0; c < channels; c += kLanes) {
    const Index count = std::min(kLanes, channels - c);
    const bool as_it_lies = whole && count == kLanes;
    for (int row = tile.top; !as_it_lies && row < tile.bottom; ++row) {
      for (int column = tile.left; column < tile.right; ++column) {
        const T* from = x + (tile.origin + row * tile.row_step + column * tile.column_step + c);
        if (count == kLanes) {
          std::memcpy(padded[row][column], from, sizeof(T) * kLanes);
        } else {
          store(load_first(from, count), padded[row][column]);
        }
      }
    }
    transform<Side, kWindowSide, Line>(
        as_it_lies ? x + tile.origin + c : padded[0][0], as_it_lies ? tile.row_step : Side * kLanes,
        as_it_lies ? tile.column_step : kLanes, Spaced{panel + within, to.point_step});
    within += kLanes;
    if (within < to.width) continue;
    within = 0;
    panel += to.panel_step;
  }
}

void window_to_points(ConstValues x, const Tile& tile, Index channels, const Panels& to) {
  with_views(x.type, [&]<typename T>(ViewAs<T>) {
    pixels_to_points<kWindowSide, window_line>(x.as<T>(), tile, channels, to);
  });
}

void tile_to_points(ConstValues dy, const Tile& tile, Index channels, const Panels& to) {
  with_views(dy.type, [&]<typename T>(ViewAs<T>) {
    pixels_to_points<kTileSide, tile_line>(dy.as<T>(), tile, channels, to);
  });
}

template <bool MayCall, typename T>
void points_to_pixels(const float* points, Index point_step, Index channels, const Tile& given_tile,
                      const EpilogueOperands& given_epilogue, T* y) {
  const Tile tile = given_tile;
  const EpilogueOperands epilogue = given_epilogue;
  Index c = 0;
  for (; is_whole(tile, kTileSide) && c + kLanes <= channels; c += kLanes) {
    transform<kWindowSide, kTileSide, line_of_tile>(points + c, kWindowSide * point_step,
                                                    point_step,
                                                    WholeTile<MayCall, T>{tile, epilogue, c, y});
  }
  for (; c < channels; c += kWidestPanel) {
    const Index count = std::min<Index>(kWidestPanel, channels - c);
    float sums[kTileSide][kTileSide][kWidestPanel];
    for (Index i = 0; i < count; i += kLanes) {
      transform<kWindowSide, kTileSide, line_of_tile>(points + c + i, kWindowSide * point_step,
                                                      point_step,
                                                      Spaced{&sums[0][0][i], kWidestPanel});
    }
    for (int row = 0; row < tile.bottom; ++row) {
      for (int column = 0; column < tile.right; ++column) {
        write_some(sums[row][column], count, given_epilogue, c,
                   tile.origin + row * tile.row_step + column * tile.column_step, y);
      }
    }
  }
}

void points_to_tile(const float* points, Index point_step, Index channels, const Tile& tile,
                    const EpilogueOperands& epilogue, MutableValues y) {
  with_views(y.type, [&]<typename T>(ViewAs<T>) {
    const bool calls = !is_identity(epilogue.activation) &&
                       !std::holds_alternative<activations::Relu>(epilogue.activation);
    (calls ? points_to_pixels<true, T> : points_to_pixels<false, T>)(points, point_step, channels,
                                                                     tile, epilogue, y.as<T>());
  });
}

void taps_to_points(const float* taps, Index tap_step, Index count, float* points,
                    Index point_step) {
  for (Index i = 0; i < count; i += kLanes) {
    transform<3, kWindowSide, taps_line>(taps + i, 3 * tap_step, tap_step,
                                         Spaced{points + i, point_step});
  }
}

void points_to_taps(const float* points, Index point_step, Index count, float* taps,
                    Index tap_step) {
  for (Index i = 0; i < count; i += kLanes) {
    transform<kWindowSide, 3, line_of_taps>(points + i, kWindowSide * point_step, point_step,
                                            Spaced{taps + i, tap_step});
  }
}

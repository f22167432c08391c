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

void window_to_points(ConstValues x, const Tile& tile, Index channels, const Panels& to) {
  with_views(x.type, [&]<typename T>(ViewAs<T>) {
    pixels_to_points<6, 6, window_line, T>(x, tile, channels, to);
  });
}

void tile_to_points(ConstValues dy, const Tile& tile, Index channels, const Panels& to) {
  with_views(dy.type, [&]<typename T>(ViewAs<T>) {
    pixels_to_points<4, 6, tile_line, T>(dy, tile, channels, to);
  });
}

void points_to_tile(const float* points, Index point_step, Index channels, const Tile& tile,
                    const EpilogueOperands& epilogue, MutableValues y) {
  with_views(y.type, [&]<typename T>(ViewAs<T>) {
    points_to_activated<6, 4, line_of_tile, T>(points, point_step, channels, tile, epilogue, y);
  });
}

constexpr Transforms kSameSize = {window_to_points, tile_to_points, points_to_tile,
                                  transform_weights<3, 6, taps_line>,
                                  transform_weights<6, 3, line_of_taps>};

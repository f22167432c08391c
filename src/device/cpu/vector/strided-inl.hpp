// Winograd's transforms for 3 taps with a stride of 2. Along one axis, the outer taps meet every
// other pixel, which is F(4, 2), at the points +-near, +-far and infinity. The middle tap meets the
// pixels between, which is the same with a second tap of 0, and so without infinity. Four results
// then take 9 products in place of 12.

// These round about half as much as 0, +-1 and 2.
constexpr float kNear = 0.375F;
constexpr float kFar = 1.375F;
constexpr float kNear2 = kNear * kNear;
constexpr float kFar2 = kFar * kFar;
// The denominator that Lagrange's polynomials share, inverted.
constexpr float kShare = 1 / (2 * (kFar2 - kNear2));

// B'
HWY_INLINE void five_to_points(const Vector (&d)[5], Vector (&p)[5]) {
  const Vector even_near = hn::MulSub(all(kFar2), d[0], d[2]);
  const Vector odd_near = hn::MulSub(all(kFar2), d[1], d[3]);
  const Vector even_far = minus(d[2], kNear2, d[0]);
  const Vector odd_far = minus(d[3], kNear2, d[1]);
  p[0] = plus(even_near, 1 / kNear, odd_near);
  p[1] = minus(even_near, 1 / kNear, odd_near);
  p[2] = plus(even_far, 1 / kFar, odd_far);
  p[3] = minus(even_far, 1 / kFar, odd_far);
  p[4] = minus(minus(d[4], kNear2, d[2]), kFar2, even_far);
}

// A
HWY_INLINE void four_to_points(const Vector (&d)[4], Vector (&p)[5]) {
  const Vector even_near = plus(d[0], kNear2, d[2]);
  const Vector odd_near = plus(d[1], kNear2, d[3]);
  const Vector even_far = plus(d[0], kFar2, d[2]);
  const Vector odd_far = plus(d[1], kFar2, d[3]);
  p[0] = plus(even_near, kNear, odd_near);
  p[1] = minus(even_near, kNear, odd_near);
  p[2] = plus(even_far, kFar, odd_far);
  p[3] = minus(even_far, kFar, odd_far);
  p[4] = d[3];
}

// A'
HWY_INLINE void four_of_points(const Vector (&p)[5], Vector (&y)[4]) {
  const Vector even_near = hn::Add(p[0], p[1]);
  const Vector odd_near = times(kNear, hn::Sub(p[0], p[1]));
  const Vector even_far = hn::Add(p[2], p[3]);
  const Vector odd_far = hn::Sub(p[2], p[3]);
  y[0] = hn::Add(even_near, even_far);
  y[1] = plus(odd_near, kFar, odd_far);
  y[2] = plus(times(kNear2, even_near), kFar2, even_far);
  y[3] = plus(plus(p[4], kNear2, odd_near), kFar * kFar2, odd_far);
}

// Five points for the outer taps, and then four for the middle one.
HWY_INLINE void nine_to_points(const Vector (&d)[9], Vector (&p)[9]) {
  Vector outer[5];
  Vector middle[5];
  five_to_points({d[0], d[2], d[4], d[6], d[8]}, outer);
  five_to_points({d[1], d[3], d[5], d[7], all(0)}, middle);
  LUNGO_UNROLLED for (int i = 0; i < 9; ++i) p[i] = i < 5 ? outer[i] : middle[i - 5];
}

HWY_INLINE void eight_of_points(const Vector (&p)[9], Vector (&y)[8]) {
  Vector outer[4];
  Vector middle[4];
  four_of_points({p[0], p[1], p[2], p[3], p[4]}, outer);
  four_of_points({p[5], p[6], p[7], p[8], all(0)}, middle);
  LUNGO_UNROLLED for (int i = 0; i < 8; ++i) y[i] = i % 2 == 0 ? middle[i / 2] : outer[i / 2];
}

// G. The middle tap is the same at all its points.
HWY_INLINE void strided_taps_line(const Vector (&g)[3], Vector (&p)[6]) {
  const Vector first = times(kShare, g[0]);
  p[0] = plus(first, kShare * kNear, g[2]);
  p[1] = minus(first, kShare * kNear, g[2]);
  p[2] = plus(first, kShare * kFar, g[2]);
  p[3] = minus(first, kShare * kFar, g[2]);
  p[4] = g[2];
  p[5] = times(kShare, g[1]);
}

// G'
HWY_INLINE void line_of_strided_taps(const Vector (&p)[6], Vector (&g)[3]) {
  g[0] = times(kShare, hn::Add(hn::Add(p[0], p[1]), hn::Add(p[2], p[3])));
  g[1] = times(kShare, p[5]);
  g[2] = plus(plus(p[4], kShare * kNear, hn::Sub(p[0], p[1])), kShare * kFar, hn::Sub(p[2], p[3]));
}

constexpr Transforms kHalving = {
    pixels_to_points<9, 9, nine_to_points>, pixels_to_points<4, 5, four_to_points>,
    points_to_activated<5, 4, four_of_points>, transform_weights<3, 6, strided_taps_line>,
    transform_weights<6, 3, line_of_strided_taps>};

constexpr Transforms kDoubling = {pixels_to_points<5, 5, five_to_points>, nullptr,
                                  points_to_pixels<9, 8, eight_of_points>,
                                  transform_weights<3, 6, strided_taps_line>, nullptr};

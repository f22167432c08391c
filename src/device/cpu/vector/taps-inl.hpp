// Depthwise convolution: each lane is a channel.

constexpr int kVectorsAtOnce = 4;

// Neighbouring pixels share the loads of the weights.
template <int Pixels, int Count, typename X, typename Y>
HWY_INLINE void weigh_vectors(const Stretch& s, Index pixel, Index channel, const X* x,
                              const float* w, const EpilogueOperands& epilogue, Y* y) {
  Vector sums[Pixels][Count];
  Index places[Pixels];
  LUNGO_UNROLLED for (int i = 0; i < Pixels * Count; ++i) sums[i / Count][i % Count] = all(0);
  LUNGO_UNROLLED for (int p = 0; p < Pixels; ++p) places[p] = (pixel + p) * s.result_step;
  LUNGO_UNROLLED for (const Index place : places) {
    LUNGO_UNROLLED for (Index i = 0; i < Count * kLanes; i += kLineFloats)
        fetch_to_write(y + place + Pixels * s.result_step + channel + i);
  }
  x += pixel * s.source_step + channel;
  for (const Stretch::Tap& tap : s.taps) {
    LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
      const Vector weights = load(w + tap.weight + channel + v * kLanes);
      LUNGO_UNROLLED for (int p = 0; p < Pixels; ++p) {
        sums[p][v] =
            hn::MulAdd(load(x + tap.source + p * s.source_step + v * kLanes), weights, sums[p][v]);
      }
    }
  }
  write(sums, epilogue, channel, places, y);
}

template <int Pixels, typename X, typename Y>
HWY_INLINE void weigh_pixels(const Stretch& s, Index pixel, const X* x, const float* w,
                             const EpilogueOperands& epilogue, Y* y) {
  Index c = 0;
  for (; c + kVectorsAtOnce * kLanes <= s.channels; c += kVectorsAtOnce * kLanes)
    weigh_vectors<Pixels, kVectorsAtOnce>(s, pixel, c, x, w, epilogue, y);
  for (; c + kLanes <= s.channels; c += kLanes)
    weigh_vectors<Pixels, 1>(s, pixel, c, x, w, epilogue, y);
}

template <typename X, typename Y>
void weigh_values(const Stretch& stretch, const X* x, const float* w, const EpilogueOperands& given,
                  Y* y) {
  constexpr int kPixelsAtOnce = 3;
  // No store can change a copy.
  const Stretch s = stretch;
  const EpilogueOperands epilogue = given;
  Index pixel = 0;
  for (; pixel + kPixelsAtOnce <= s.pixels; pixel += kPixelsAtOnce)
    weigh_pixels<kPixelsAtOnce>(s, pixel, x, w, epilogue, y);
  for (; pixel < s.pixels; ++pixel) weigh_pixels<1>(s, pixel, x, w, epilogue, y);

  for (Index c = s.channels / kLanes * kLanes; c < s.channels; ++c) {
    for (pixel = 0; pixel < s.pixels; ++pixel) {
      float sum = 0;
      for (const Stretch::Tap& tap : s.taps)
        sum += x[pixel * s.source_step + tap.source + c] * w[tap.weight + c];
      write_some(&sum, 1, given, c, pixel * s.result_step, y);
    }
  }
}

void weigh_taps(const Stretch& stretch, ConstValues x, const float* w,
                const EpilogueOperands& epilogue, MutableValues y) {
  with_views(x.type, [&]<typename X>(ViewAs<X>) {
    with_views(y.type, [&]<typename Y>(ViewAs<Y>) {
      weigh_values(stretch, x.as<X>(), w, epilogue, y.as<Y>());
    });
  });
}

// Taps share the loads of the gradients.
template <int Taps, int Count, typename X, typename Y>
HWY_INLINE void correlate_some(const Stretch& s, const Stretch::Tap* taps, Index pixels, const X* x,
                               const Y* dy, float* dw) {
  Vector sums[Taps][Count];
  LUNGO_UNROLLED for (int i = 0; i < Taps * Count; ++i) sums[i / Count][i % Count] = all(0);
  for (Index pixel = 0; pixel < pixels; ++pixel, x += s.source_step, dy += s.result_step) {
    LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
      const Vector gradients = load(dy + v * kLanes);
      LUNGO_UNROLLED for (int t = 0; t < Taps; ++t) sums[t][v] =
          hn::MulAdd(load(x + taps[t].source + v * kLanes), gradients, sums[t][v]);
    }
  }
  LUNGO_UNROLLED for (int i = 0; i < Taps * Count; ++i) {
    float* total = dw + taps[i / Count].weight + i % Count * kLanes;
    store(hn::Add(sums[i / Count][i % Count], load(total)), total);
  }
}

template <int Count, typename X, typename Y>
HWY_INLINE void correlate_vectors(const Stretch& s, Index pixels, const X* x, const Y* dy,
                                  float* dw) {
  constexpr int kTapsAtOnce = 3;
  std::size_t t = 0;
  for (; t + kTapsAtOnce <= s.taps.size(); t += kTapsAtOnce)
    correlate_some<kTapsAtOnce, Count>(s, &s.taps[t], pixels, x, dy, dw);
  for (; t < s.taps.size(); ++t) correlate_some<1, Count>(s, &s.taps[t], pixels, x, dy, dw);
}

template <typename X, typename Y>
void correlate_values(const Stretch& stretch, const X* x, const Y* dy, float* dw) {
  // Few enough to stay in the nearest cache for all the taps.
  constexpr Index kPixelsAtOnce = 16;
  const Stretch s = stretch;
  for (Index first = 0; first < s.pixels; first += kPixelsAtOnce) {
    const Index pixels = std::min(kPixelsAtOnce, s.pixels - first);
    const X* values = x + first * s.source_step;
    const Y* gradients = dy + first * s.result_step;
    Index c = 0;
    for (; c + kVectorsAtOnce * kLanes <= s.channels; c += kVectorsAtOnce * kLanes)
      correlate_vectors<kVectorsAtOnce>(s, pixels, values + c, gradients + c, dw + c);
    for (; c + kLanes <= s.channels; c += kLanes)
      correlate_vectors<1>(s, pixels, values + c, gradients + c, dw + c);
    for (; c < s.channels; ++c) {
      for (const Stretch::Tap& tap : s.taps) {
        float sum = 0;
        for (Index pixel = 0; pixel < pixels; ++pixel)
          sum +=
              values[tap.source + pixel * s.source_step + c] * gradients[pixel * s.result_step + c];
        dw[tap.weight + c] += sum;
      }
    }
  }
}

void correlate_taps(const Stretch& stretch, ConstValues x, ConstValues dy, float* dw) {
  with_views(x.type, [&]<typename X>(ViewAs<X>) {
    with_views(dy.type, [&]<typename Y>(ViewAs<Y>) {
      correlate_values(stretch, x.as<X>(), dy.as<Y>(), dw);
    });
  });
}

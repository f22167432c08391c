// Depthwise convolution: each lane is a channel.

constexpr int kVectorsAtOnce = 4;

template <int Count, typename X, typename Y>
HWY_INLINE void weigh_vectors(std::span<const Stretch::Tap> taps, const X* x, const float* w,
                              const EpilogueOperands& epilogue, Index channel, Index place, Y* y) {
  Vector sums[1][Count];
  LUNGO_UNROLLED for (Vector& sum : sums[0]) sum = all(0);
  for (const Stretch::Tap& tap : taps) {
    const X* values = x + tap.source + channel;
    const float* weights = w + tap.weight + channel;
    LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
      sums[0][v] = hn::MulAdd(load(values + v * kLanes), load(weights + v * kLanes), sums[0][v]);
    }
  }
  write(sums, epilogue, channel, {place}, y);
}

template <typename X, typename Y>
void weigh_values(const Stretch& stretch, const X* x, const float* w, const EpilogueOperands& given,
                  Y* y) {
  // No store can change a copy.
  const Stretch s = stretch;
  const EpilogueOperands epilogue = given;
  for (Index pixel = 0; pixel < s.pixels; ++pixel, x += s.source_step) {
    const Index place = pixel * s.result_step;
    Index c = 0;
    for (; c + kVectorsAtOnce * kLanes <= s.channels; c += kVectorsAtOnce * kLanes)
      weigh_vectors<kVectorsAtOnce>(s.taps, x, w, epilogue, c, place, y);
    for (; c + kLanes <= s.channels; c += kLanes)
      weigh_vectors<1>(s.taps, x, w, epilogue, c, place, y);
    for (; c < s.channels; ++c) {
      float sum = 0;
      for (const Stretch::Tap& tap : s.taps) sum += x[tap.source + c] * w[tap.weight + c];
      write_some(&sum, 1, given, c, place, y);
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

template <int Count, typename X, typename Y>
HWY_INLINE void correlate_vectors(const Stretch& s, Index pixels, const X* x, const Y* dy,
                                  float* dw) {
  for (const Stretch::Tap& tap : s.taps) {
    Vector sums[Count];
    LUNGO_UNROLLED for (Vector& sum : sums) sum = all(0);
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      const X* values = x + tap.source + pixel * s.source_step;
      const Y* gradients = dy + pixel * s.result_step;
      LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
        sums[v] = hn::MulAdd(load(values + v * kLanes), load(gradients + v * kLanes), sums[v]);
      }
    }
    float* totals = dw + tap.weight;
    LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
      store(hn::Add(sums[v], load(totals + v * kLanes)), totals + v * kLanes);
    }
  }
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

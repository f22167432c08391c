// The sums that a BatchNorm needs.

// Floats are accurate enough for a few pixels' deviations from the first of them.
template <int Count, typename T>
HWY_INLINE void measure_vectors(const T* y, std::span<const Index> places, Index channels,
                                double* sums, double* squares) {
  Vector origins[Count];
  Vector totals[2][Count];
  LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
    origins[v] = load_up_to(y + places[0] + v * kLanes, Count > 1 ? kLanes : channels);
    totals[0][v] = totals[1][v] = all(0);
  }
  for (const Index place : places) {
    LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
      const Vector deviation =
          hn::Sub(load_up_to(y + place + v * kLanes, Count > 1 ? kLanes : channels), origins[v]);
      totals[0][v] = hn::Add(totals[0][v], deviation);
      totals[1][v] = hn::MulAdd(deviation, deviation, totals[1][v]);
    }
  }

  float lanes[3][Count * kLanes];
  LUNGO_UNROLLED for (int v = 0; v < Count; ++v) {
    store(totals[0][v], &lanes[0][v * kLanes]);
    store(totals[1][v], &lanes[1][v * kLanes]);
    store(origins[v], &lanes[2][v * kLanes]);
  }
  const auto pixels = static_cast<double>(places.size());
  for (Index c = 0; c < std::min(channels, Count * kLanes); ++c) {
    const double deviations = lanes[0][c];
    const double origin = lanes[2][c];
    const double sum = deviations + pixels * origin;
    sums[c] += sum;
    squares[c] += lanes[1][c] + origin * (deviations + sum);
  }
}

template <typename T>
void measure_values(const T* y, std::span<const Index> places, Index channels, double* sums,
                    double* squares) {
  constexpr int kMany = 4;
  Index c = 0;
  for (; c + kMany * kLanes <= channels; c += kMany * kLanes)
    measure_vectors<kMany>(y + c, places, kMany * kLanes, sums + c, squares + c);
  for (; c < channels; c += kLanes)
    measure_vectors<1>(y + c, places, channels - c, sums + c, squares + c);
}

void measure(ConstValues y, std::span<const Index> places, Index channels, double* sums,
             double* squares) {
  constexpr std::size_t kPixelsInFloats = 64;
  for (std::size_t first = 0; first < places.size(); first += kPixelsInFloats) {
    const auto some = places.subspan(first, std::min(kPixelsInFloats, places.size() - first));
    y.is_bf16() ? measure_values(y.as<Bf16>(), some, channels, sums, squares)
                : measure_values(y.as<float>(), some, channels, sums, squares);
  }
}

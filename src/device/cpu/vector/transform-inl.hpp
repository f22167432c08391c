// Takes Winograd's transforms from one axis to squares of pixels or of taps, each lane a channel.

HWY_INLINE Vector plus(Vector sum, float factor, Vector values) {
  return hn::MulAdd(all(factor), values, sum);
}

HWY_INLINE Vector minus(Vector sum, float factor, Vector values) {
  return hn::NegMulAdd(all(factor), values, sum);
}

HWY_INLINE Vector times(float factor, Vector values) {
  return hn::Mul(all(factor), values);
}

template <int In, int Out>
using LineOf = void (*)(const Vector (&)[In], Vector (&)[Out]);

// Applies `Line` down the columns of a square, and then along its rows. `to` takes a row at a time.
template <int In, int Out, LineOf<In, Out> Line, typename T, typename To>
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
  template <int Side>
  HWY_INLINE void put(int row, const Vector (&line)[Side]) const {
    Vector sums[Side][1];
    Index places[Side];
    LUNGO_UNROLLED for (int column = 0; column < Side; ++column) {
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

template <int Side, int Points, LineOf<Side, Points> Line, typename T = float>
void pixels_to_points(ConstValues values, const Tile& given, Index channels, const Panels& panels) {
  const T* x = values.as<T>();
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
    transform<Side, Points, Line>(
        as_it_lies ? x + tile.origin + c : padded[0][0], as_it_lies ? tile.row_step : Side * kLanes,
        as_it_lies ? tile.column_step : kLanes, Spaced{panel + within, to.point_step});
    within += kLanes;
    if (within < to.width) continue;
    within = 0;
    panel += to.panel_step;
  }
}

template <int Points, int Side, LineOf<Points, Side> Line, bool MayCall = false, typename T = float>
void points_to_pixels(const float* points, Index point_step, Index channels, const Tile& given_tile,
                      const EpilogueOperands& given_epilogue, MutableValues values) {
  T* y = values.as<T>();
  const Tile tile = given_tile;
  const EpilogueOperands epilogue = given_epilogue;
  Index c = 0;
  for (; is_whole(tile, Side) && c + kLanes <= channels; c += kLanes) {
    transform<Points, Side, Line>(points + c, Points * point_step, point_step,
                                  WholeTile<MayCall, T>{tile, epilogue, c, y});
  }
  for (; c < channels; c += kWidestPanel) {
    const Index count = std::min<Index>(kWidestPanel, channels - c);
    float sums[Side][Side][kWidestPanel];
    for (Index i = 0; i < count; i += kLanes) {
      transform<Points, Side, Line>(points + c + i, Points * point_step, point_step,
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

// The same with any activation.
template <int Points, int Side, LineOf<Points, Side> Line, typename T = float>
void points_to_activated(const float* points, Index point_step, Index channels, const Tile& tile,
                         const EpilogueOperands& epilogue, MutableValues y) {
  const bool calls = !is_identity(epilogue.activation) &&
                     !std::holds_alternative<activations::Relu>(epilogue.activation);
  (calls ? points_to_pixels<Points, Side, Line, true, T>
         : points_to_pixels<Points, Side, Line, false, T>)(points, point_step, channels, tile,
                                                           epilogue, y);
}

template <int In, int Out, LineOf<In, Out> Line>
void transform_weights(const float* from, Index from_step, Index count, float* to, Index to_step) {
  for (Index i = 0; i < count; i += kLanes)
    transform<In, Out, Line>(from + i, In * from_step, from_step, Spaced{to + i, to_step});
}

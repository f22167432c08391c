// Copies into the orders that products read.

void spread(ConstValues values, Index rows, Index columns, const Panels& to) {
  const float* from = values.as<float>();
  const Index step = columns + values.gap;
  const Index width = to.width;
  const Index panel_step = to.panel_step;
  for (Index row = 0; row < rows; ++row, from += step) {
    float* panel = to.data + row * width;
    Index within = 0;
    Index column = 0;
    for (; column + kLanes <= columns; column += kLanes) {
      store(load(from + column), panel + within);
      within += kLanes;
      if (within < width) continue;
      within = 0;
      panel += panel_step;
    }
    if (column == columns) continue;
    // The next row follows this one, so only the last cannot be read past its end.
    const bool has_room = (rows - row) * step - values.gap >= column + kLanes;
    store(has_room ? hn::IfThenElseZero(hn::FirstN(kFloats, columns - column), load(from + column))
                   : load_first(from + column, columns - column),
          panel + within);
  }
}

HWY_INLINE void transpose_four(const float* from, Index from_step, const Index* places, float* to) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 16; ++i) to[places[i / 4] + i % 4] = from[i % 4 * from_step + i / 4];
#else
  const hn::Full128<float> four;
  const auto row0 = hn::LoadU(four, from);
  const auto row1 = hn::LoadU(four, from + from_step);
  const auto row2 = hn::LoadU(four, from + 2 * from_step);
  const auto row3 = hn::LoadU(four, from + 3 * from_step);
  const auto left02 = hn::InterleaveLower(four, row0, row2);
  const auto left13 = hn::InterleaveLower(four, row1, row3);
  const auto right02 = hn::InterleaveUpper(four, row0, row2);
  const auto right13 = hn::InterleaveUpper(four, row1, row3);
  const std::array<float*, 4> lines = {to + places[0], to + places[1], to + places[2],
                                       to + places[3]};
  hn::StoreU(hn::InterleaveLower(four, left02, left13), four, lines[0]);
  hn::StoreU(hn::InterleaveUpper(four, left02, left13), four, lines[1]);
  hn::StoreU(hn::InterleaveLower(four, right02, right13), four, lines[2]);
  hn::StoreU(hn::InterleaveUpper(four, right02, right13), four, lines[3]);
#endif
}

// Rows a power of two apart share a few ways of the cache, so it finishes with four at a time.
void transpose(const float* from, Index from_step, Index rows, std::span<const Index> places,
               float* to) {
  constexpr Index kColumnsAtOnce = 64;
  const Index columns = std::ssize(places);
  const Index even_rows = rows / 4 * 4;
  const Index even_columns = columns / 4 * 4;
  for (Index first = 0; first < even_columns; first += kColumnsAtOnce) {
    const Index end = std::min(first + kColumnsAtOnce, even_columns);
    for (Index row = 0; row < even_rows; row += 4) {
      for (Index column = first; column < end; column += 4)
        transpose_four(from + row * from_step + column, from_step, &places[column], to + row);
    }
  }
  for (Index column = even_rows < rows ? 0 : even_columns; column < columns; ++column) {
    float* line = to + places[column];
    for (Index row = column < even_columns ? even_rows : 0; row < rows; ++row)
      line[row] = from[row * from_step + column];
  }
}

template <int MostLanes>
HWY_INLINE void copy_lines(const float* from, const Windows& given, float* to, Index row_step) {
  constexpr hn::CappedTag<float, MostLanes> kPiece;
  constexpr Index kStep = hn::MaxLanes(kPiece);
  const Windows w = given;
  for (Index window = 0; window < w.count; ++window, from += w.step, to += row_step) {
    for (Index line = 0; line < w.lines; ++line) {
      const float* source = from + line * w.line_step;
      float* row = to + line * w.line_floats;
      hn::StoreU(hn::LoadU(kPiece, source), kPiece, row);
      for (Index i = kStep; i < w.line_floats; i += kStep)
        hn::StoreU(hn::LoadU(kPiece, source + i), kPiece, row + i);
    }
  }
}

// A vector as wide as a line of the cache nearly always straddles two.
void copy_windows(const float* from, const Windows& windows, float* to, Index row_step) {
  constexpr int kHalfLine = kLineFloats / 2;
  windows.line_floats <= kHalfLine ? copy_lines<kHalfLine>(from, windows, to, row_step)
                                   : copy_lines<kLanes>(from, windows, to, row_step);
}

void add(const float* from, Index count, float* to) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) store(hn::Add(load(from + i), load(to + i)), to + i);
  for (; i < count; ++i) to[i] += from[i];
}

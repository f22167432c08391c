#include "device/cpu/convolvers/tiling.hpp"

namespace lungo::cpu {
namespace {

// Along one axis. cpu/vector/ has the transforms to and from these points.
constexpr std::array<PointTerm, 6> kSameSizeLine = {
    {{0, 0, 0}, {1, 1, 1}, {2, 2, 2}, {3, 3, 3}, {4, 4, 4}, {5, 5, 5}}};
constexpr std::array<PointTerm, 9> kHalvingLine = {{{0, 0, 0},
                                                    {1, 1, 1},
                                                    {2, 2, 2},
                                                    {3, 3, 3},
                                                    {4, 4, 4},
                                                    {5, 5, 0},
                                                    {6, 5, 1},
                                                    {7, 5, 2},
                                                    {8, 5, 3}}};
constexpr std::array<PointTerm, 9> kDoublingLine = [] {
  std::array line = kHalvingLine;
  for (PointTerm& term : line) std::swap(term.source, term.result);
  return line;
}();

constexpr PointTerm squares_of(const PointTerm& sides) {
  return {sides.source * sides.source, sides.filter * sides.filter, sides.result * sides.result};
}

// Each term of a row with each of a column.
template <const auto& Line>
struct Squared {
  static constexpr PointTerm kSides = {std::ranges::max(Line, {}, &PointTerm::source).source + 1,
                                       std::ranges::max(Line, {}, &PointTerm::filter).filter + 1,
                                       std::ranges::max(Line, {}, &PointTerm::result).result + 1};

  static constexpr std::array kAll = [] {
    std::array<PointTerm, Line.size() * Line.size()> terms;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      const PointTerm& row = Line[i / Line.size()];
      const PointTerm& column = Line[i % Line.size()];
      terms[i] = {row.source * kSides.source + column.source,
                  row.filter * kSides.filter + column.filter,
                  row.result * kSides.result + column.result};
    }
    std::ranges::sort(terms, {}, [](const PointTerm& term) {
      return std::array{term.filter, term.source, term.result};
    });
    return terms;
  }();

  static constexpr PointTerms kTerms = {kAll, squares_of(kSides)};
};

constexpr WinogradForm kSameSizeForm{&Kernels::same_size, Squared<kSameSizeLine>::kTerms, 6, 4};
constexpr WinogradForm kHalvingForm{&Kernels::halving, Squared<kHalvingLine>::kTerms, 9, 4};
constexpr WinogradForm kDoublingForm{&Kernels::doubling, Squared<kDoublingLine>::kTerms, 5, 8, 2};

Range part_inside(Index first, Index step, Index size, Index side) {
  return Course{.taps = side, .source_size = size, .source_first = first, .tap_step = step}
      .taps_inside(0);
}

Tile cut_to(Tile tile, Range rows, Range columns) {
  tile.top = static_cast<int>(rows.begin);
  tile.bottom = static_cast<int>(rows.end);
  tile.left = static_cast<int>(columns.begin);
  tile.right = static_cast<int>(columns.end);
  return tile;
}

}  // namespace

const WinogradForm& WinogradForm::of(const ConvolutionPass& pass) {
  return pass.down.source_step == 1 ? kSameSizeForm : kHalvingForm;
}

const WinogradForm& WinogradForm::doubling() {
  return kDoublingForm;
}

ConvolutionPass doubling_pass(const Convolution& p) {
  const auto course = [&](int axis) {
    return Course{.count = p.input[axis],
                  .taps = 3,
                  .source_size = p.output[axis],
                  .result_size = p.input[axis],
                  .weight_size = 3,
                  .weight_first = 2,
                  .weight_step = -1};
  };
  return {p.batch, p.out_channels, p.in_channels, course(0), course(1), true};
}

Tiling::Tiling(const ConvolutionPass& pass, const WinogradForm& form)
    : pass_(pass), form_(form), down_(tiles_along(pass.down)), across_(tiles_along(pass.across)) {}

Tile Tiling::window(Index index) const {
  const Corner at = source_corner(index);
  const Course& down = pass_.down;
  const Course& across = pass_.across;
  return cut_to({pass_.source_at(at.image, at.row, at.column), pass_.source_at(0, down.tap_step, 0),
                 pass_.source_at(0, 0, across.tap_step)},
                part_inside(at.row, down.tap_step, down.source_size, form_.window_side),
                part_inside(at.column, across.tap_step, across.source_size, form_.window_side));
}

Tile Tiling::tile(Index index) const {
  const Corner at = corner(index);
  const Course& down = pass_.down;
  const Course& across = pass_.across;
  return cut_to({pass_.result_at(at.image, at.row, at.column), pass_.result_at(0, down.tap_step, 0),
                 pass_.result_at(0, 0, across.tap_step)},
                part_inside(at.row, down.tap_step, down.count, form_.tile_side),
                part_inside(at.column, across.tap_step, across.count, form_.tile_side));
}

// As if each tile's new pixels followed those of the last.
Range Tiling::newly_read(Range tiles) const {
  const Index rows = form_.tile_side * pass_.down.source_step / form_.results_for_source;
  const auto place = [&](Index index) {
    const Corner at = source_corner(index);
    return std::clamp<Index>(pass_.source_at(at.image, at.row + form_.window_side - rows,
                                             rows * (at.column - pass_.across.source_first)),
                             0, pass_.source_at(pass_.batch, 0, 0));
  };
  return {place(tiles.begin), std::max(place(tiles.begin), place(tiles.end))};
}

Index Tiling::tiles_along(const Course& course) const {
  const Index span = form_.tile_side * course.tap_step;
  return course.count / span * course.tap_step + std::min(course.count % span, course.tap_step);
}

Tiling::Corner Tiling::corner(Index index) const {
  const auto start_of = [&](Index tile, Index dilation) {
    return tile / dilation * form_.tile_side * dilation + tile % dilation;
  };
  return {index / (down_ * across_), start_of(index / across_ % down_, pass_.down.tap_step),
          start_of(index % across_, pass_.across.tap_step)};
}

Tiling::Corner Tiling::source_corner(Index index) const {
  const Corner at = corner(index);
  return {at.image, pass_.down.source_of(at.row / form_.results_for_source, 0),
          pass_.across.source_of(at.column / form_.results_for_source, 0)};
}

}  // namespace lungo::cpu

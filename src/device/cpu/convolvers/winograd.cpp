// Each 4x4 tile of the result comes from a 6x6 window of the source. Transformed into 36 points,
// windows and filters need one matrix product for each point.
#include <array>

#include "device/cpu/convolvers/blocked_product.hpp"
#include "device/cpu/convolvers/convolvers.hpp"
#include "device/cpu/convolvers/filter_gradient.hpp"
#include "device/cpu/convolvers/filter_packer.hpp"

namespace lungo::cpu {
namespace {

constexpr Index kTaps = 9;
constexpr Index kTilesAtOnce = 48;
constexpr Index kWinogradFiltersAtOnce = 64;
constexpr Index kFewTiles = 72;
constexpr Index kStreamedChannels = 64;
constexpr Index kChannelsAtOnce = 16;

// With a dilation of d, the pixels of a tile are d apart, and d tiles interleave along each axis.
class Tiling {
 public:
  explicit Tiling(const ConvolutionPass& pass)
      : pass_(pass), down_(tiles_along(pass.down)), across_(tiles_along(pass.across)) {}

  Index count() const { return pass_.batch * down_ * across_; }

  Tile window(Index index) const {
    const Corner at = corner(index);
    const Index row = pass_.down.source_of(at.row, 0);
    const Index column = pass_.across.source_of(at.column, 0);
    return cut({pass_.source_at(at.image, row, column), pass_.source_at(0, pass_.down.tap_step, 0),
                pass_.source_at(0, 0, pass_.across.tap_step)},
               inside(row, pass_.down.tap_step, pass_.down.source_size, kWindowSide),
               inside(column, pass_.across.tap_step, pass_.across.source_size, kWindowSide));
  }

  Tile tile(Index index) const {
    const Corner at = corner(index);
    return cut(
        {pass_.result_at(at.image, at.row, at.column), pass_.result_at(0, pass_.down.tap_step, 0),
         pass_.result_at(0, 0, pass_.across.tap_step)},
        inside(at.row, pass_.down.tap_step, pass_.down.count, kTileSide),
        inside(at.column, pass_.across.tap_step, pass_.across.count, kTileSide));
  }

  // Roughly, the floats of the source that these tiles are the first to read.
  Range newly_read(Range tiles) const {
    const auto place = [&](Index index) {
      const Corner at = corner(index);
      return std::min(pass_.source_at(at.image, at.row + 1, kTileSide * at.column),
                      pass_.source_at(pass_.batch, 0, 0));
    };
    return {place(tiles.begin), std::max(place(tiles.begin), place(tiles.end))};
  }

 private:
  struct Corner {
    Index image;
    Index row;
    Index column;
  };

  static Index tiles_along(const Course& course) {
    const Index span = kTileSide * course.tap_step;
    return course.count / span * course.tap_step + std::min(course.count % span, course.tap_step);
  }

  static Index start_of(Index tile, Index dilation) {
    return tile / dilation * kTileSide * dilation + tile % dilation;
  }

  static Range inside(Index first, Index step, Index size, Index side) {
    return Course{.taps = side, .source_size = size, .source_first = first, .tap_step = step}
        .taps_inside(0);
  }

  static Tile cut(Tile tile, Range rows, Range columns) {
    tile.top = static_cast<int>(rows.begin);
    tile.bottom = static_cast<int>(rows.end);
    tile.left = static_cast<int>(columns.begin);
    tile.right = static_cast<int>(columns.end);
    return tile;
  }

  Corner corner(Index index) const {
    return {index / (down_ * across_), start_of(index / across_ % down_, pass_.down.tap_step),
            start_of(index % across_, pass_.across.tap_step)};
  }

  ConvolutionPass pass_;
  Index down_;
  Index across_;
};

Panels from_row(Panels panels, Index row) {
  panels.data += row * panels.width;
  return panels;
}

// With few tiles, the filters' points would be written out to memory to be read only once. They are
// then made as they are needed, for a few channels at a time.
class WinogradPass : public BlockedProduct {
 public:
  WinogradPass(const Crew& crew, const ConvolutionPass& pass, const Operands& operands)
      : WinogradPass(crew, pass, operands, Layouts(crew.kernels, pass, Tiling(pass).count())) {}

 private:
  // Of a block of each matrix, for one point.
  struct Layouts {
    Layouts(const Kernels& kernels, const ConvolutionPass& pass, Index all_tiles)
        : streams(all_tiles <= kFewTiles),
          tiles(all_tiles, streams ? kFewTiles : kTilesAtOnce, kProductRows),
          filters(pass.result_channels, kWinogradFiltersAtOnce, kernels.panel),
          channels(pass.source_channels, streams ? kStreamedChannels : pass.source_channels, 1),
          window_step(staggered(pass.source_channels)),
          windows_step(staggered(tiles.longest * window_step)),
          filters_step(staggered(filters.longest * channels.longest)),
          sums_step(staggered(tiles.longest * filters.longest)) {}

    bool streams;
    Blocks tiles;
    Blocks filters;
    Blocks channels;
    Index window_step;
    Index windows_step;
    Index filters_step;
    Index sums_step;
  };

  WinogradPass(const Crew& crew, const ConvolutionPass& pass, const Operands& operands,
               const Layouts& l)
      : BlockedProduct(crew, {l.tiles, l.filters, kPoints * l.windows_step,
                              l.streams ? 0 : kPoints * l.filters_step,
                              kPoints * (l.sums_step + (l.streams ? l.filters_step : 0)),
                              static_cast<double>(l.tiles.total) * kPoints *
                                  static_cast<double>(pass.source_channels * l.filters.total)}),
        tiling_(pass),
        packed_(pass.packed),
        packer_(crew.kernels, pass, kChannelsAtOnce),
        operands_(operands),
        layouts_(l) {}

  void pack_rows(Range tiles, float* to) const override {
    const Panels windows{to, layouts_.window_step, 0, layouts_.windows_step};
    for (Index i = 0; i < tiles.size(); ++i) {
      kernels().window_to_points(operands_.source, tiling_.window(tiles.begin + i),
                                 layouts_.channels.total, from_row(windows, i));
    }
  }

  void pack_columns(Range filters, float* to) const override {
    transform_filters(filters, layouts_.channels[0], to);
  }

  std::span<const float> source_of_rows(Range tiles) const override {
    return operands_.memory_of(tiling_.newly_read(tiles));
  }

  std::span<const float> source_of_columns(Range filters) const override {
    return packer_.source_of(operands_.w, filters);
  }

  void transform_filters(Range filters, Range channels, float* to) const {
    const Index width = kernels().panel;
    const Index rows_of_tap = packed_ ? layouts_.channels.total : kChannelsAtOnce;
    alignas(64) std::array<float, kTaps * kChannelsAtOnce * kWidestPanel> room;
    for (Index first = filters.begin; first < filters.end; first += width) {
      for (Index c = channels.begin; c < channels.end; c += kChannelsAtOnce) {
        const Range sources{c, std::min(c + kChannelsAtOnce, channels.end)};
        const float* taps = room.data();
        if (packed_) {
          taps = operands_.w + first * kTaps * rows_of_tap + c * width;
        } else {
          packer_.pack(operands_.w, sources, {first, std::min(first + width, filters.end)},
                       room.data());
        }
        kernels().taps_to_points(taps, rows_of_tap * width, sources.size() * width, to,
                                 layouts_.filters_step);
        to += sources.size() * width;
      }
    }
  }

  void multiply(Range tiles, const float* windows, Range filters, const float* weights,
                Thread thread, std::span<const float> ahead) const override {
    const Layouts& l = layouts_;
    float* sums = thread.scratch;
    if (l.streams) {
      float* points = sums + kPoints * l.sums_step;
      ahead = source_of_columns(
          {filters.end, std::min(filters.end + l.filters.longest, l.filters.total)});
      for (Index i = 0; i < l.channels.count; ++i) {
        transform_filters(filters, l.channels[i], points);
        add_products(tiles, windows, filters, points, l.channels[i], sums,
                     share_of(ahead, i, l.channels.count));
      }
    } else {
      add_products(tiles, windows, filters, weights, l.channels[0], sums, ahead);
    }
    for (Index i = 0; i < tiles.size(); ++i) {
      kernels().points_to_tile(
          sums + i * l.filters.longest, l.sums_step, filters.size(), tiling_.tile(tiles.begin + i),
          operands_.epilogue.from(filters.begin, filters.begin), operands_.result + filters.begin);
    }
    if (operands_.epilogue.measured) measure(tiles, filters, thread.part);
  }

  void measure(Range tiles, Range filters, Index part) const {
    std::array<Index, kFewTiles * kTileSide * kTileSide> places;
    std::size_t count = 0;
    for (Index i = tiles.begin; i < tiles.end; ++i) {
      const Tile tile = tiling_.tile(i);
      for (int row = 0; row < tile.bottom; ++row) {
        for (int column = 0; column < tile.right; ++column)
          places[count++] = tile.origin + row * tile.row_step + column * tile.column_step;
      }
    }
    operands_.measure(kernels(), std::span(places).first(count), filters, part);
  }

  // The first channels overwrite the sums.
  void add_products(Range tiles, const float* windows, Range filters, const float* weights,
                    Range channels, float* sums, std::span<const float> ahead) const {
    const Layouts& l = layouts_;
    for (Index point = 0; point < kPoints;
         ++point, weights += l.filters_step, sums += l.sums_step) {
      const bool fetches_next = !l.streams && point + 1 < kPoints;
      const std::span next(weights + l.filters_step, fetches_next ? l.filters_step : 0);
      kernels().multiply({.rows = tiles.size(),
                          .columns = round_up(filters.size(), kernels().lanes),
                          .depth = channels.size(),
                          .a = windows + point * l.windows_step + channels.begin,
                          .a_row_step = l.window_step,
                          .b = weights,
                          .b_panel_step = channels.size() * kernels().panel,
                          .c = sums,
                          .c_row_step = l.filters.longest,
                          .epilogue = {.addend = channels.begin > 0 ? sums : nullptr},
                          .ahead = {next, share_of(ahead, point, kPoints)}});
    }
  }

  Tiling tiling_;
  bool packed_;
  FilterPacker packer_;
  Operands operands_;
  Layouts layouts_;
};

class WinogradGradient : public FilterGradient {
 public:
  WinogradGradient(const Crew& crew, const ConvolutionPass& pass, const GradientOperands& operands)
      : FilterGradient(crew,
                       {Tiling(pass).count(), pass.result_channels, pass.source_channels, kPoints},
                       crew.kernels.multiply),
        pass_(pass),
        tiling_(pass),
        operands_(operands) {
    for (Index c = 0; c < kWidestPanel; ++c) places_[c] = c * kTaps;
  }

 private:
  void pack_gradients(Range tiles, const Panels& to) const override {
    for (Index i = 0; i < tiles.size(); ++i) {
      kernels().tile_to_points(operands_.dy, tiling_.tile(tiles.begin + i), pass_.result_channels,
                               from_row(to, i));
    }
  }

  void pack_inputs(Range tiles, const Panels& to, float* /*scratch*/) const override {
    for (Index i = 0; i < tiles.size(); ++i) {
      kernels().window_to_points(operands_.x, tiling_.window(tiles.begin + i),
                                 pass_.source_channels, from_row(to, i));
    }
  }

  void add(Index filter, Range channels, const float* sums, Index point_step) const override {
    alignas(64) std::array<float, kTaps * kWidestPanel> by_tap;
    alignas(64) std::array<float, kTaps * kWidestPanel> by_channel;
    for (Index done = 0; done < channels.size(); done += kWidestPanel) {
      const Index count = std::min<Index>(kWidestPanel, channels.size() - done);
      kernels().points_to_taps(sums + done, point_step, count, by_tap.data(), kWidestPanel);
      kernels().transpose(by_tap.data(), kWidestPanel, kTaps, std::span(places_).first(count),
                          by_channel.data());
      float* dw = operands_.dw + (filter * pass_.source_channels + channels.begin + done) * kTaps;
      kernels().add(by_channel.data(), count * kTaps, dw);
    }
  }

  ConvolutionPass pass_;
  Tiling tiling_;
  GradientOperands operands_;
  std::array<Index, kWidestPanel> places_{};
};

}  // namespace

std::unique_ptr<Convolver> make_winograd(const Crew& crew) {
  return std::make_unique<PassConvolver<WinogradPass, WinogradGradient>>("Winograd", crew);
}

bool winograd_pays(const Convolution& p, bool against_bf16) {
  // What the transforms cost for each channel of a tile, and for each pair of channels, in
  // multiplications of a product.
  constexpr double kTileCost = 1000;
  constexpr double kFilterCost = 200;
  if (p.groups != 1 || p.kernel != Shape{3, 3} || p.stride != Shape{1, 1}) return false;
  const auto tiles = static_cast<double>(Tiling(forward_pass(p)).count());
  const auto pairs = static_cast<double>(p.in_channels * p.out_channels);
  const auto channels = static_cast<double>(p.in_channels + p.out_channels);
  // Fewer channels than a vector has lanes take a direct product as long as a whole vector does.
  const auto direct_pairs =
      static_cast<double>(std::min(p.in_channels, p.out_channels) < kMostLanes / 2
                              ? pairs
                              : std::max<Index>(p.in_channels, kMostLanes) *
                                    std::max<Index>(p.out_channels, kMostLanes));
  return tiles * (kPoints * pairs + kTileCost * channels) + kFilterCost * pairs <
         static_cast<double>(p.batch * p.output.count()) * kTaps * direct_pairs /
             (against_bf16 ? 2 : 1);
}

}  // namespace lungo::cpu

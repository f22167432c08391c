// Each tile of the result comes from a window of the source. Transformed into points, windows and
// filters need fewer products than as pixels and taps.
#include <array>

#include "device/cpu/convolvers/blocked_product.hpp"
#include "device/cpu/convolvers/convolvers.hpp"
#include "device/cpu/convolvers/filter_gradient.hpp"
#include "device/cpu/convolvers/filter_packer.hpp"
#include "device/cpu/convolvers/tiling.hpp"

namespace lungo::cpu {
namespace {

constexpr Index kTaps = 9;
constexpr Index kTilesAtOnce = 48;
constexpr Index kWinogradFiltersAtOnce = 64;
constexpr Index kFewTiles = 72;
constexpr Index kStreamedChannels = 64;
constexpr Index kChannelsAtOnce = 16;

Panels from_row(Panels panels, Index row) {
  panels.data += row * panels.width;
  return panels;
}

// With few tiles, the filters' points would be written out to memory to be read only once. They are
// then made as they are needed, for a few channels at a time.
class WinogradPass : public BlockedProduct {
 public:
  WinogradPass(const Crew& crew, const ConvolutionPass& pass, const Operands& operands)
      : WinogradPass(crew, pass, operands, WinogradForm::of(pass)) {}
  WinogradPass(const Crew& crew, const ConvolutionPass& pass, const Operands& operands,
               const WinogradForm& form)
      : WinogradPass(crew, pass, operands, form,
                     Layouts(crew.kernels, pass, Tiling(pass, form).count())) {}

  // More would come from memory no faster than they are made.
  Index prepared_floats() const {
    constexpr Index kMostFloats = 1 << 20;
    const Index floats = BlockedProduct::prepared_floats();
    return floats <= kMostFloats ? floats : 0;
  }

 private:
  // Of a block of each matrix, for one point.
  struct Layouts {
    Layouts(const Kernels& kernels, const ConvolutionPass& pass, Index all_tiles)
        : streams(all_tiles <= kFewTiles && !pass.prepared),
          tiles(all_tiles, all_tiles <= kFewTiles ? kFewTiles : kTilesAtOnce, kProductRows),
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
               const WinogradForm& form, const Layouts& l)
      : BlockedProduct(crew, sizes_of(form.terms, l), pass.prepared ? operands.w : nullptr),
        terms_(form.terms),
        transforms_(crew.kernels.*form.transforms),
        tiling_(pass, form),
        packed_(pass.packed),
        packer_(crew.kernels, pass, kChannelsAtOnce),
        operands_(operands),
        layouts_(l) {}

  static Sizes sizes_of(const PointTerms& terms, const Layouts& l) {
    const Index filter_floats = terms.points.filter * l.filters_step;
    return {l.tiles,
            l.filters,
            terms.points.source * l.windows_step,
            l.streams ? 0 : filter_floats,
            terms.points.result * l.sums_step + (l.streams ? filter_floats : 0),
            static_cast<double>(l.tiles.total * std::ssize(terms.all)) *
                static_cast<double>(l.channels.total * l.filters.total)};
  }

  void pack_rows(Range tiles, float* to) const override {
    const Panels windows{to, layouts_.window_step, 0, layouts_.windows_step};
    for (Index i = 0; i < tiles.size(); ++i) {
      transforms_.window_to_points(operands_.source, tiling_.window(tiles.begin + i),
                                   layouts_.channels.total, from_row(windows, i));
    }
  }

  void pack_columns(Range filters, float* to) const override {
    transform_filters(filters, layouts_.channels[0], to);
  }

  std::span<const float> source_of_rows(Range tiles) const override {
    return memory_of(operands_.source, tiling_.newly_read(tiles));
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
        transforms_.taps_to_points(taps, rows_of_tap * width, sources.size() * width, to,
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
      float* points = sums + terms_.points.result * l.sums_step;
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
      transforms_.points_to_tile(
          sums + i * l.filters.longest, l.sums_step, filters.size(), tiling_.tile(tiles.begin + i),
          operands_.epilogue.from(filters.begin, filters.begin), operands_.result + filters.begin);
    }
    if (operands_.epilogue.measured) measure(tiles, filters, thread.part);
  }

  void measure(Range tiles, Range filters, Index part) const {
    constexpr Index kPixelsInTile = 16;  // Going forward.
    std::array<Index, kFewTiles * kPixelsInTile> places;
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
    BegunSums begun;
    const Index terms = std::ssize(terms_.all);
    for (Index i = 0; i < terms; ++i) {
      const PointTerm& term = terms_.all[i];
      const float* b = weights + term.filter * l.filters_step;
      float* c = sums + term.result * l.sums_step;
      const bool adds = begun.is_begun_by_earlier_term(term.result) || channels.begin > 0;
      const bool fetches_next =
          !l.streams && i + 1 < terms && terms_.all[i + 1].filter != term.filter;
      const std::span next(b + l.filters_step, fetches_next ? l.filters_step : 0);
      kernels().multiply({.rows = tiles.size(),
                          .columns = round_up(filters.size(), kernels().lanes),
                          .depth = channels.size(),
                          .a = windows + term.source * l.windows_step + channels.begin,
                          .a_row_step = l.window_step,
                          .b = b,
                          .b_panel_step = channels.size() * kernels().panel,
                          .c = c,
                          .c_row_step = l.filters.longest,
                          .epilogue = {.addend = adds ? c : nullptr},
                          .ahead = {next, share_of(ahead, i, terms)}});
    }
  }

  PointTerms terms_;
  const Transforms& transforms_;
  Tiling tiling_;
  bool packed_;
  FilterPacker packer_;
  Operands operands_;
  Layouts layouts_;
};

class WinogradGradient : public FilterGradient {
 public:
  WinogradGradient(const Crew& crew, const ConvolutionPass& pass, const GradientOperands& operands)
      : WinogradGradient(crew, pass, operands, WinogradForm::of(pass)) {}

 private:
  WinogradGradient(const Crew& crew, const ConvolutionPass& pass, const GradientOperands& operands,
                   const WinogradForm& form)
      : FilterGradient(
            crew,
            {Tiling(pass, form).count(), pass.result_channels, pass.source_channels, form.terms},
            crew.kernels.multiply),
        transforms_(crew.kernels.*form.transforms),
        pass_(pass),
        tiling_(pass, form),
        operands_(operands) {
    for (Index c = 0; c < kWidestPanel; ++c) places_[c] = c * kTaps;
  }

  void pack_gradients(Range tiles, const Panels& to) const override {
    for (Index i = 0; i < tiles.size(); ++i) {
      transforms_.tile_to_points(operands_.dy, tiling_.tile(tiles.begin + i), pass_.result_channels,
                                 from_row(to, i));
    }
  }

  void pack_inputs(Range tiles, const Panels& to, float* /*scratch*/) const override {
    for (Index i = 0; i < tiles.size(); ++i) {
      transforms_.window_to_points(operands_.x, tiling_.window(tiles.begin + i),
                                   pass_.source_channels, from_row(to, i));
    }
  }

  Sources sources_of(Range tiles) const override {
    return {memory_of(operands_.x, tiling_.newly_read(tiles))};
  }

  void add(Index filter, Range channels, const float* sums, Index point_step) const override {
    alignas(64) std::array<float, kTaps * kWidestPanel> by_tap;
    alignas(64) std::array<float, kTaps * kWidestPanel> by_channel;
    for (Index done = 0; done < channels.size(); done += kWidestPanel) {
      const Index count = std::min<Index>(kWidestPanel, channels.size() - done);
      transforms_.points_to_taps(sums + done, point_step, count, by_tap.data(), kWidestPanel);
      kernels().transpose(by_tap.data(), kWidestPanel, kTaps, std::span(places_).first(count),
                          by_channel.data());
      float* dw = operands_.dw + (filter * pass_.source_channels + channels.begin + done) * kTaps;
      kernels().add(by_channel.data(), count * kTaps, dw);
    }
  }

  const Transforms& transforms_;
  ConvolutionPass pass_;
  Tiling tiling_;
  GradientOperands operands_;
  std::array<Index, kWidestPanel> places_{};
};

class Winograd : public PassConvolver<WinogradPass, WinogradGradient> {
 public:
  explicit Winograd(const Crew& crew) : PassConvolver("Winograd", crew) {}

  Index workspace_floats(const Convolution& problem, Direction direction) override {
    if (direction != Direction::kBackwardData || problem.stride[0] == 1)
      return PassConvolver::workspace_floats(problem, direction);
    return WinogradPass(crew(), doubling_pass(problem), {}, WinogradForm::doubling())
        .workspace_floats();
  }

  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override {
    if (problem.stride[0] == 1) return PassConvolver::backward_data(problem, dy, w, dx, workspace);
    const EpilogueOperands epilogue{.addend = problem.adds_to_gradient ? dx : MutableValues()};
    WinogradPass(crew(), doubling_pass(problem).between(dy, dx), {dy, w, epilogue, dx},
                 WinogradForm::doubling())
        .run(workspace.data);
  }
};

}  // namespace

std::unique_ptr<Convolver> make_winograd(const Crew& crew) {
  return std::make_unique<Winograd>(crew);
}

bool winograd_pays(const Convolution& p, bool against_bf16) {
  // In multiplications of a direct product: one of the form's own, the transforms for each channel
  // of a tile, and those for each pair of channels. A stride's many points do not fit the cache.
  struct Costs {
    double term;
    double tile;
    double filter;
  };
  constexpr Costs kWithoutStride{1, 1000, 200};
  constexpr Costs kWithStride{1.2, 450, 800};
  const bool halves =
      !against_bf16 && p.stride == Shape{2, 2} && p.pad == Shape{1, 1} && p.dilation == Shape{1, 1};
  if (p.groups != 1 || p.kernel != Shape{3, 3} || (p.stride != Shape{1, 1} && !halves))
    return false;
  const Costs costs = halves ? kWithStride : kWithoutStride;
  const ConvolutionPass pass = forward_pass(p);
  const WinogradForm& form = WinogradForm::of(pass);
  const auto tiles = static_cast<double>(Tiling(pass, form).count());
  const auto terms = static_cast<double>(form.terms.all.size());
  const auto pairs = static_cast<double>(p.in_channels * p.out_channels);
  const auto channels = static_cast<double>(p.in_channels + p.out_channels);
  // Fewer channels than a vector has lanes take a direct product as long as a whole vector does.
  const auto direct_pairs =
      static_cast<double>(std::min(p.in_channels, p.out_channels) < kMostLanes / 2
                              ? pairs
                              : std::max<Index>(p.in_channels, kMostLanes) *
                                    std::max<Index>(p.out_channels, kMostLanes));
  return tiles * (costs.term * terms * pairs + costs.tile * channels) + costs.filter * pairs <
         static_cast<double>(p.batch * p.output.count()) * kTaps * direct_pairs /
             (against_bf16 ? 2 : 1);
}

}  // namespace lungo::cpu

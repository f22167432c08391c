// A convolution as one matrix product, whose rows are the pixels' windows. They are gathered a
// block at a time, or with 1x1 filters not at all.
#include "device/cpu/convolvers/blocked_product.hpp"
#include "device/cpu/convolvers/convolvers.hpp"
#include "device/cpu/convolvers/filter_gradient.hpp"
#include "device/cpu/convolvers/filter_packer.hpp"
#include "device/cpu/convolvers/scatter.hpp"
#include "device/cpu/convolvers/windows.hpp"

namespace lungo::cpu {
namespace {

class DirectPass : public BlockedProduct {
 public:
  DirectPass(const Crew& crew, const ConvolutionPass& pass, const Operands& operands)
      : BlockedProduct(crew, sizes_of(crew, pass), pass.prepared ? operands.w : nullptr),
        pairs_(crew.pairs),
        panel_step_(panel_step(crew, pass)),
        pass_(pass),
        packer_(crew.kernels, pass, operands.w != nullptr ? pass.source_channels : 0),
        operands_(operands) {}

  Index prepared_floats() const {
    return filters_are_panels(pairs_, pass_) ? 0 : BlockedProduct::prepared_floats();
  }

 private:
  static Index window_step(const ConvolutionPass& pass) {
    return staggered(floats_for(window_values(pass), pass.source_type));
  }
  static bool rounds_source(const PairKernels* pairs, const ConvolutionPass& pass) {
    return pairs != nullptr && pass.source_type == DataType::kFloat32;
  }
  static bool reads_source_as_it_lies(const PairKernels* pairs, const ConvolutionPass& pass) {
    return windows_are_pixels(pass) && !rounds_source(pairs, pass);
  }
  // Filters that come in panels are paired without a copy in float32.
  static Index panel_step(const Crew& crew, const ConvolutionPass& pass) {
    const Index depth = window_values(pass);
    return (crew.pairs != nullptr && pass.packed ? divide_up(depth, 2) : depth) *
           crew.kernels.panel;
  }
  static bool filters_are_panels(const PairKernels* pairs, const ConvolutionPass& pass) {
    return pass.packed && pairs == nullptr;
  }

  // Dividing the pixels has every thread read all the filters, which are at least never written.
  static bool results_outweigh_filters(const ConvolutionPass& pass, const Crew& crew) {
    constexpr Index kCostOfWrittenValue = 6;
    return kCostOfWrittenValue * pass.pixels() * (pass.source_channels + pass.result_channels) >
           crew.threads * window_values(pass) * pass.result_channels;
  }

  static Sizes sizes_of(const Crew& crew, const ConvolutionPass& pass) {
    const Kernels& kernels = crew.kernels;
    const Index depth = std::max<Index>(window_values(pass), 1);
    const Blocks pixels = pixel_blocks(pass, depth);
    const Blocks filters = filter_blocks(kernels, pass, depth);
    return {pixels,
            filters,
            reads_source_as_it_lies(crew.pairs, pass)
                ? 0
                : pixels.longest * window_step(pass) + kMostLanes,
            filters.longest / kernels.panel * panel_step(crew, pass),
            0,
            static_cast<double>(pixels.total) * static_cast<double>(depth * filters.total),
            (pass.prepared || filters_are_panels(crew.pairs, pass)) &&
                results_outweigh_filters(pass, crew)};
  }

  void pack_rows(Range pixels, float* to) const override {
    if (pass_.taps() == 0) return;
    const Index depth = window_values(pass_);
    const Index step = window_step(pass_);
    const bool gathers = !windows_are_pixels(pass_);
    if (gathers) gather_windows(kernels(), pass_, operands_.source, pixels, to, step);
    if (!rounds_source(pairs_, pass_)) return;
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel, to += step)
      pairs_->pair_along(gathers ? to : operands_.source.as<float>() + pass_.source_at(0, 0, pixel),
                         depth, to);
  }

  void pack_columns(Range filters, float* to) const override {
    if (pass_.taps() == 0 || filters_are_panels(pairs_, pass_)) return;
    const Index depth = window_values(pass_);
    for (Index first = filters.begin; first < filters.end; first += kernels().panel) {
      if (!pass_.packed) {
        packer_.pack(operands_.w, {0, pass_.source_channels},
                     {first, std::min(first + kernels().panel, filters.end)}, to);
      }
      if (pairs_ != nullptr) {
        pairs_->spread(pass_.packed ? operands_.w + first * depth : to, depth, kernels().panel,
                       {to, kernels().panel});
      }
      to += panel_step_;
    }
  }

  std::span<const float> source_of_rows(Range pixels) const override {
    return memory_of(operands_.source, pass_.newly_read(pixels));
  }

  std::span<const float> source_of_columns(Range filters) const override {
    return packer_.source_of(operands_.w, filters);
  }

  void multiply(Range pixels, const float* windows, Range filters, const float* weights,
                Thread thread, std::span<const float> ahead) const override {
    const Places places = places_of(pass_, pixels);
    const bool as_they_lie = reads_source_as_it_lies(pairs_, pass_);
    const Index depth = window_values(pass_);
    const auto product = pairs_ != nullptr ? pairs_->multiply : kernels().multiply;
    product({.rows = pixels.size(),
             .columns = filters.size(),
             .depth = pairs_ != nullptr ? divide_up(depth, 2) : depth,
             .a = as_they_lie ? (operands_.source + pass_.source_at(0, 0, pixels.begin)).words()
                              : windows,
             .a_row_step = as_they_lie ? floats_for(pass_.source_at(0, 0, 1), pass_.source_type)
                                       : window_step(pass_),
             .b = filters_are_panels(pairs_, pass_) ? operands_.w + filters.begin * depth : weights,
             .b_panel_step = panel_step_,
             .c = operands_.result + filters.begin,
             .c_rows = places.data(),
             .epilogue = operands_.epilogue.from(filters.begin, filters.begin),
             .ahead = {ahead}});
    if (operands_.epilogue.measured)
      operands_.measure(kernels(), std::span(places).first(pixels.size()), filters, thread.part);
  }

  const PairKernels* pairs_;
  Index panel_step_;
  ConvolutionPass pass_;
  FilterPacker packer_;
  Operands operands_;
};

// In bf16, a row is a pair of pixels.
class DirectGradient : public FilterGradient {
 public:
  DirectGradient(const Crew& crew, const ConvolutionPass& pass, const GradientOperands& operands)
      : FilterGradient(crew,
                       {divide_up(pass.pixels(), pixels_in_row(crew)), pass.result_channels,
                        window_values(pass)},
                       crew.pairs != nullptr ? crew.pairs->multiply : crew.kernels.multiply),
        spread_(crew.pairs != nullptr ? crew.pairs->spread : crew.kernels.spread),
        pixels_in_row_(pixels_in_row(crew)),
        pass_(pass),
        operands_(operands) {}

 private:
  static Index pixels_in_row(const Crew& crew) { return crew.pairs != nullptr ? 2 : 1; }

  Range pixels_of(Range rows) const {
    return {rows.begin * pixels_in_row_, std::min(rows.end * pixels_in_row_, pass_.pixels())};
  }

  void pack_gradients(Range rows, const Panels& to) const override {
    const Range pixels = pixels_of(rows);
    spread_(operands_.dy + pass_.result_at(0, 0, pixels.begin), pixels.size(),
            pass_.result_channels, to);
  }

  void pack_inputs(Range rows, const Panels& to, float* scratch) const override {
    const Range pixels = pixels_of(rows);
    const Index depth = window_values(pass_);
    if (windows_are_pixels(pass_))
      return spread_(operands_.x + pass_.source_at(0, 0, pixels.begin), pixels.size(), depth, to);
    Panels next = to;
    for (Index first = pixels.begin; first < pixels.end; first += kRowsInScratch) {
      const Range some{first, std::min(first + kRowsInScratch, pixels.end)};
      gather_windows(kernels(), pass_, operands_.x, some, scratch,
                     floats_for(depth, operands_.x.type));
      spread_({scratch, operands_.x.type}, some.size(), depth, next);
      next.data += kRowsInScratch / pixels_in_row_ * next.width;
    }
  }

  Sources sources_of(Range rows) const override {
    const Range pixels = pixels_of(rows);
    if (pixels.size() <= 0) return {};
    return {memory_of(operands_.x, pass_.newly_read(pixels)),
            memory_of(operands_.dy,
                      {pass_.result_at(0, 0, pixels.begin), pass_.result_at(0, 0, pixels.end)})};
  }

  void add(Index filter, Range columns, const float* sums, Index /*point_step*/) const override {
    const Index taps = pass_.taps();
    const Index channels = pass_.source_channels;
    float* dw = operands_.dw + filter * window_values(pass_);
    for (Index column = columns.begin; column < columns.end;) {
      const Index count = std::min(channels - column % channels, columns.end - column);
      float* to = dw + column % channels * taps + column / channels;
      if (taps == 1) {
        kernels().add(sums, count, to);
      } else {
        for (Index i = 0; i < count; ++i) to[i * taps] += sums[i];
      }
      column += count;
      sums += count;
    }
  }

  decltype(Kernels::spread) spread_;
  Index pixels_in_row_;
  ConvolutionPass pass_;
  GradientOperands operands_;
};

class Direct : public PassConvolver<DirectPass, DirectGradient> {
 public:
  explicit Direct(const Crew& crew) : PassConvolver("direct", crew) {}

  Index workspace_floats(const Convolution& problem, Direction direction) override {
    if (direction == Direction::kBackwardData && Scatter::pays(crew(), problem))
      return Scatter(crew(), problem).workspace_floats();
    return PassConvolver::workspace_floats(problem, direction);
  }

  void backward_data(const Convolution& problem, ConstValues dy, const float* w, MutableValues dx,
                     const Tensor& workspace) override {
    if (Scatter::pays(crew(), problem))
      return Scatter(crew(), problem, dx, dy)
          .run(dy.as<float>(), w, dx.as<float>(), workspace.data);
    PassConvolver::backward_data(problem, dy, w, dx, workspace);
  }
};

}  // namespace

std::unique_ptr<Convolver> make_direct(const Crew& crew) {
  return std::make_unique<Direct>(crew);
}

}  // namespace lungo::cpu

#include "device/cpu/convolvers/scatter.hpp"

#include "device/alignment.hpp"
#include "device/cpu/convolvers/windows.hpp"

namespace lungo::cpu {
namespace {

constexpr Index kPixelsAtOnce = 24;

}  // namespace

bool Scatter::pays(const Crew& crew, const Convolution& p) {
  // What adding a value costs, in multiplications of a product.
  constexpr Index kAdding = 16;
  // Threads take whole images, and each reads all the filters again and again.
  constexpr Index kFewestImages = 4;
  constexpr Index kMostWeights = 1 << 17;
  if (p.batch < std::max(kFewestImages, crew.threads) || p.weight_floats() > kMostWeights)
    return false;
  if (p.input_type == DataType::kBf16 || p.output_type == DataType::kBf16) return false;
  const Kernels& kernels = crew.kernels;
  const Index in_passes = p.input.count() * p.kernel.count() / p.stride.count() * p.out_channels *
                          round_up(p.in_channels, kernels.lanes);
  const Index scattering =
      p.output.count() * round_up(p.filter_size(), kernels.lanes) * (p.out_channels + kAdding);
  return 3 * scattering < 2 * in_passes;
}

Scatter::Scatter(const Crew& crew, const Convolution& problem, ConstValues dx, ConstValues dy)
    : kernels_(crew.kernels),
      pass_(forward_pass(problem).between(dx, dy)),
      adds_(problem.adds_to_gradient),
      row_step_(staggered(window_values(pass_))),
      parts_(std::min(problem.batch,
                      crew.threads_for(static_cast<double>(pass_.pixels()) *
                                       static_cast<double>(problem.weight_floats())))) {}

Index Scatter::panel_step() const {
  return pass_.result_channels * kernels_.panel;
}

Index Scatter::filter_floats() const {
  return aligned(divide_up(window_values(pass_), kernels_.panel) * panel_step());
}

Index Scatter::own_floats() const {
  return aligned(kPixelsAtOnce * row_step_);
}

Index Scatter::workspace_floats() const {
  return filter_floats() + parts_ * own_floats();
}

// Each filter becomes a row, in the order of a window.
void Scatter::pack_filters(const float* w, float* panels, float* scratch) const {
  const Index floats = window_values(pass_);
  std::vector<Index> places(pass_.taps());
  for (Index tap = 0; tap < pass_.taps(); ++tap) places[tap] = tap * pass_.source_channels;
  for (Index filter = 0; filter < pass_.result_channels; ++filter) {
    kernels_.transpose(w + filter * floats, pass_.taps(), pass_.source_channels, places, scratch);
    kernels_.spread(scratch, 1, floats,
                    {panels + filter * kernels_.panel, kernels_.panel, panel_step()});
  }
}

void Scatter::add_windows(const float* windows, Range pixels, float* dx) const {
  const Course& across = pass_.across;
  const Index channels = pass_.source_channels;
  Cursor at(pass_, pixels.begin);
  for (Index i = 0; i < pixels.size(); ++i, at.advance(), windows += row_step_) {
    const Range rows = pass_.down.taps_inside(at.row);
    const Range columns = across.taps_inside(at.column);
    const Index run = across.tap_step == 1 && pass_.source_gap == 0 ? columns.size() : 1;
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = columns.begin; column < columns.end; column += run) {
        kernels_.add(windows + (row * across.taps + column) * channels, run * channels,
                     dx + pass_.source_at(at.image, pass_.down.source_of(at.row, row),
                                          across.source_of(at.column, column)));
      }
    }
  }
}

void Scatter::run(const float* dy, const float* w, float* dx, float* workspace) const {
  float* own = workspace + filter_floats();
  pack_filters(w, workspace, own);
  const Index run = pass_.source_gap > 0 ? pass_.source_channels : pass_.source_at(1, 0, 0);
  const Blocks blocks(pass_.down.count * pass_.across.count, kPixelsAtOnce, kProductRows);
  share_items(pass_.batch, parts_, [&](Index image, Index part) {
    for (Index at = pass_.source_at(image, 0, 0); !adds_ && at < pass_.source_at(image + 1, 0, 0);
         at += run + pass_.source_gap)
      std::fill_n(dx + at, run, 0.0F);
    float* windows = own + part * own_floats();
    for (Index block = 0; block < blocks.count; ++block) {
      const Range pixels{image * blocks.total + blocks[block].begin,
                         image * blocks.total + blocks[block].end};
      kernels_.multiply({.rows = pixels.size(),
                         .columns = round_up(window_values(pass_), kernels_.lanes),
                         .depth = pass_.result_channels,
                         .a = dy + pass_.result_at(0, 0, pixels.begin),
                         .a_row_step = pass_.result_at(0, 0, 1),
                         .b = workspace,
                         .b_panel_step = panel_step(),
                         .c = windows,
                         .c_row_step = row_step_});
      add_windows(windows, pixels, dx);
    }
  });
}

}  // namespace lungo::cpu

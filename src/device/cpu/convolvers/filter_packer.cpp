#include "device/cpu/convolvers/filter_packer.hpp"

namespace lungo::cpu {

FilterPacker::FilterPacker(const Kernels& kernels, const ConvolutionPass& pass, Index channels)
    : kernels_(kernels), pass_(pass), tap_step_(channels * kernels.panel) {
  const Index taps = pass.all_taps();
  if (pass.packed || pass.taps() < taps) return;
  places_.resize(taps);
  for (Index row = 0; row < pass.down.taps; ++row) {
    for (Index column = 0; column < pass.across.taps; ++column)
      places_[pass.weight_of(row, column)] = (row * pass.across.taps + column) * tap_step_;
  }
  if (pass.backward) return;
  places_.resize(taps * channels);
  for (Index i = taps; i < taps * channels; ++i) places_[i] = places_[i - taps] + kernels.panel;
}

void FilterPacker::pack(const float* w, Range sources, Range results, float* panel) const {
  const Index taps = pass_.all_taps();
  if (results.size() < kernels_.panel) std::fill_n(panel, pass_.taps() * tap_step_, 0.0F);
  if (!pass_.backward) {
    const Index step = pass_.source_channels * taps;
    kernels_.transpose(w + results.begin * step + sources.begin * taps, step, results.size(),
                       std::span(places_).first(sources.size() * taps), panel);
    return;
  }
  for (Index source = sources.begin; source < sources.end; ++source, panel += kernels_.panel) {
    const float* from = w + (source * pass_.result_channels + results.begin) * taps;
    if (taps == 1) {
      std::copy_n(from, results.size(), panel);
    } else if (pass_.taps() == taps) {
      kernels_.transpose(from, taps, results.size(), places_, panel);
    } else {
      pick_taps(from, results.size(), panel);
    }
  }
}

// One phase of a stride uses few of the taps: of a 64x64 filter with stride 32, four.
void FilterPacker::pick_taps(const float* filters, Index count, float* to) const {
  const Index step = pass_.all_taps();
  for (Index row = 0; row < pass_.down.taps; ++row) {
    for (Index column = 0; column < pass_.across.taps; ++column, to += tap_step_) {
      const float* from = filters + pass_.weight_of(row, column);
      for (Index i = 0; i < count; ++i) to[i] = from[i * step];
    }
  }
}

std::span<const float> FilterPacker::source_of(const float* w, Range results) const {
  if (pass_.backward) return {};
  const Index each = pass_.source_channels * pass_.all_taps();
  return {w + results.begin * each, w + results.end * each};
}

void pack_in_place(const Kernels& kernels, const Tensor& filters) {
  const Shape& shape = filters.shape;
  const auto course = [&](int axis) {
    return Course{.taps = shape[axis], .weight_size = shape[axis]};
  };
  const FilterPacker packer(kernels, {1, shape[1], shape[0], course(2), course(3)}, shape[1]);
  std::vector<float> panel(kernels.panel * shape.count(1));
  for (Index first = 0; first < shape[0]; first += kernels.panel) {
    packer.pack(filters.data, {0, shape[1]}, {first, first + kernels.panel}, panel.data());
    std::ranges::copy(panel, filters.data + first * shape.count(1));
  }
}

}  // namespace lungo::cpu

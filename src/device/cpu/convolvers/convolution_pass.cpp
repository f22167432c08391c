#include "device/cpu/convolvers/convolution_pass.hpp"

#include <algorithm>
#include <numeric>

namespace lungo::cpu {
namespace {

Course forward_course(const Convolution& p, int axis) {
  return {.count = p.output[axis],
          .taps = p.kernel[axis],
          .source_size = p.input[axis],
          .source_first = -p.pad[axis],
          .source_step = p.stride[axis],
          .tap_step = p.dilation[axis],
          .result_size = p.output[axis],
          .weight_size = p.kernel[axis]};
}

// Input i meets weight t at output (i + pad - t * dilation) / stride, if that is whole.
Course backward_course(const Convolution& p, int axis, Index phase) {
  const Index stride = p.stride[axis];
  const Index dilation = p.dilation[axis];
  const Index common = std::gcd(stride, dilation);
  const auto reach = [&](Index weight) { return phase + p.pad[axis] - weight * dilation; };
  Index last = p.kernel[axis] - 1;
  while (last >= 0 && reach(last) % stride != 0) --last;
  return {.count = divide_up(p.input[axis] - phase, stride),
          .taps = last < 0 ? 0 : last / (stride / common) + 1,
          .source_size = p.output[axis],
          .source_first = reach(last) / stride,
          .tap_step = dilation / common,
          .result_size = p.input[axis],
          .result_first = phase,
          .result_step = stride,
          .weight_size = p.kernel[axis],
          .weight_first = last,
          .weight_step = -stride / common};
}

}  // namespace

Range Course::taps_inside(Index i) const {
  const Index first = source_of(i, 0);
  if (first >= 0 && source_of(i, taps - 1) < source_size) return {0, taps};
  const auto taps_before = [&](Index place) {
    return std::min(divide_up(std::max<Index>(place - first, 0), tap_step), taps);
  };
  return {taps_before(0), taps_before(source_size)};
}

Range ConvolutionPass::newly_read(Range of_pixels) const {
  const auto end_of_window = [&](Index pixel) {
    const Index line = pixel / across.count;
    const Index place =
        source_at(line / down.count, down.source_of(line % down.count, down.taps - 1),
                  across.source_of(pixel % across.count, 0));
    return std::clamp<Index>(place, 0, source_at(batch, 0, 0));
  };
  const Index begin = end_of_window(of_pixels.begin);
  return {begin, std::max(begin, end_of_window(of_pixels.end))};
}

ConvolutionPass forward_pass(const Convolution& p) {
  return {p.batch, p.in_channels,    p.out_channels, forward_course(p, 0), forward_course(p, 1),
          false,   p.packed_filters, p.input_type,   p.prepared_filters};
}

std::vector<ConvolutionPass> backward_passes(const Convolution& p) {
  std::vector<ConvolutionPass> passes;
  for (Index row = 0; row < std::min(p.stride[0], p.input[0]); ++row) {
    for (Index column = 0; column < std::min(p.stride[1], p.input[1]); ++column) {
      passes.push_back({p.batch, p.out_channels, p.in_channels, backward_course(p, 0, row),
                        backward_course(p, 1, column), true, false, p.output_type});
    }
  }
  return passes;
}

}  // namespace lungo::cpu

// A convolution and its input gradient, both as filters that are swept over a source.
#pragma once

#include <vector>

#include "device/convolution.hpp"

namespace lungo::cpu {

struct Range {
  constexpr Index size() const { return end - begin; }
  bool operator==(const Range&) const = default;

  Index begin = 0;
  Index end = 0;
};

/// Along one axis, result `result_first + i * result_step` is the sum, over the taps, of a weight
/// times the source at `source_of(i, tap)`.
struct Course {
  constexpr Index source_of(Index i, Index tap) const {
    return source_first + i * source_step + tap * tap_step;
  }
  constexpr Index result_of(Index i) const { return result_first + i * result_step; }
  /// Where the tap lies in the filter.
  constexpr Index weight_of(Index tap) const { return weight_first + tap * weight_step; }
  /// Those whose source is not padding.
  Range taps_inside(Index i) const;

  Index count = 0;
  Index taps = 0;
  Index source_size = 0;
  Index source_first = 0;
  Index source_step = 1;
  Index tap_step = 1;
  Index result_size = 0;
  Index result_first = 0;
  Index result_step = 1;
  Index weight_size = 0;
  Index weight_first = 0;
  Index weight_step = 1;
};

/// Source and result have channels last.
struct ConvolutionPass {
  constexpr Index pixels() const { return batch * down.count * across.count; }
  constexpr Index taps() const { return down.taps * across.taps; }
  /// Of a filter, whether this pass uses them or not.
  constexpr Index all_taps() const { return down.weight_size * across.weight_size; }
  constexpr Index weight_of(Index row_tap, Index column_tap) const {
    return down.weight_of(row_tap) * across.weight_size + across.weight_of(column_tap);
  }
  constexpr Index source_at(Index image, Index row, Index column) const {
    return ((image * down.source_size + row) * across.source_size + column) *
           (source_channels + source_gap);
  }
  constexpr Index result_at(Index image, Index row, Index column) const {
    return ((image * down.result_size + row) * across.result_size + column) *
           (result_channels + result_gap);
  }
  ConvolutionPass between(ConstValues source, ConstValues result) const {
    ConvolutionPass pass = *this;
    pass.source_gap = source.gap;
    pass.result_gap = result.gap;
    return pass;
  }

  /// Roughly, the floats of the source that these pixels are the first to read.
  Range newly_read(Range of_pixels) const;

  Index batch = 0;
  Index source_channels = 0;
  Index result_channels = 0;
  Course down;
  Course across;
  bool backward = false;  ///< The source has the filters' first axis as its channels.
  bool packed = false;    ///< The filters are the panels of `pack_in_place`.
  DataType source_type = DataType::kFloat32;
  bool prepared = false;  ///< The filters are as the pass itself has prepared them.
  Index source_gap = 0;   ///< Gaps change no workspace, so planning leaves them out.
  Index result_gap = 0;
};

ConvolutionPass forward_pass(const Convolution& problem);

/// With a stride, only some taps reach each input, so there is one pass for each phase. Together
/// they write every input once. Taps run in the order of the source.
std::vector<ConvolutionPass> backward_passes(const Convolution& problem);

}  // namespace lungo::cpu

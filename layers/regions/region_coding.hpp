// How the two stages write a box as offsets from an anchor or an RoI.
#pragma once

#include "layers/detection/onnx_boxes.hpp"
#include "layers/regions/rois.hpp"

namespace lungo {

constexpr Offsets kAnchorVariances = {1, 1, 1, 1};
constexpr Offsets kRoiVariances = {0.1F, 0.1F, 0.2F, 0.2F};

/// A side grows by at most 1000 / 16, as in Detectron.
constexpr float kMostRegionGrowth = 4.1351666F;

/// In pixels. A box with a shorter side is dropped.
constexpr float kLeastProposalSide = 1e-3F;
constexpr float kLeastDetectionSide = 1e-2F;

LUNGO_KERNEL Box decode_region(const Box& from, const Offsets& variances, const float* offsets) {
  return decode_box(BoxCode::kCentreSize, from, variances, offsets, kMostRegionGrowth);
}

/// The same in ONNX, as images x groups x items x 4, and clipped to the sizes in `im_info`.
inline Wire decode_regions(const Wire& from, const Offsets& variances, const Wire& offsets,
                           const Wire& info) {
  Builder& b = *from.builder;
  const Wire boxes =
      decode(BoxCode::kCentreSize, from, offsets * b.floats({4}, variances), kMostRegionGrowth);
  const Wire sizes = reshape(info, {-1, 1, 1, InfoRow::kValues});
  return op("Min", {op("Max", {boxes, b.scalar(0)}), gather(sizes, 3, {1, 0, 1, 0})});
}

/// False also if a corner is NaN.
constexpr bool has_sides_of(const Box& box, float least) {
  return box.width() >= least && box.height() >= least;
}

}  // namespace lungo

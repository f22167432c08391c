// How the two stages write a box as offsets from an anchor or an RoI.
#pragma once

#include "boxes/coding.hpp"

namespace lungo {

constexpr Offsets kAnchorVariances = {1, 1, 1, 1};
constexpr Offsets kRoiVariances = {0.1F, 0.1F, 0.2F, 0.2F};

/// A side grows by at most 1000 / 16, as in Detectron.
constexpr float kMostRegionGrowth = 4.1351666F;

/// In pixels. A box with a shorter side is dropped.
constexpr float kLeastProposalSide = 1e-3F;
constexpr float kLeastDetectionSide = 1e-2F;

inline Box decode_region(const Box& from, const Offsets& variances, const float* offsets) {
  return decode_box(BoxCode::kCentreSize, from, variances, offsets, kMostRegionGrowth);
}

/// False also if a corner is NaN.
constexpr bool has_sides_of(const Box& box, float least) {
  return box.width() >= least && box.height() >= least;
}

}  // namespace lungo

// Finds class numbers that are out of range, on the device and without waiting for it.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

/// The first bad label since the net was allocated. It starts as zeros.
struct BadLabel {
  int found;
  int node;
  Index turn;
  Index item;
  float value;
};
constexpr Index kBadLabelFloats = sizeof(BadLabel) / sizeof(float);

void look_for_bad_label(Device& device, const Tensor& labels, const Declaration::Labels& range,
                        int node, Index turn, BadLabel* record);

}  // namespace lungo

// From a mask to polygons.
#pragma once

#include "boxes/mask.hpp"

namespace lungo::datasets {

/// Along the edges of its pixels, holes included.
std::vector<Polygon> contours_of(const Mask& mask);

/// Of its largest part, within a pixel or so, and with few enough corners to be corrected by hand.
/// None, if it is too small to have one.
std::vector<Polygon> editable_outline(const Mask& mask);

}  // namespace lungo::datasets

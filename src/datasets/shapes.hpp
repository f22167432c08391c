// The geometry of what labelling tools draw. All of it is in pixels.
#pragma once

#include <array>
#include <vector>

#include "boxes/mask.hpp"
#include "data/image.hpp"

namespace lungo::datasets {

/// xmin, ymin, xmax and ymax.
using Corners = std::array<double, 4>;

struct ImageSize {
  int width = 0;
  int height = 0;

  bool known() const { return width > 0 && height > 0; }
  bool operator==(const ImageSize&) const = default;
};

Corners corners_around(const std::vector<Polygon>& polygons);
Corners corners_of(const Box& box);
/// The first corner, the width and the height.
std::array<double, 4> xywh_of(const Corners& corners);

Polygon rectangle_of(const Corners& corners);
/// Its corners are a multiple of four, so the box around an upright one is exact.
Polygon ellipse_of(double x, double y, double radius_x, double radius_y);
/// Clockwise, as it is seen, about the point `x`, `y`.
Polygon rotated(Polygon polygon, double degrees, double x, double y);

/// A mask of the whole image, from one of a part whose first pixel is at `left`, `top`.
Mask mask_from_patch(const Image& patch, double left, double top, ImageSize size);
Image image_of(const Mask& mask);

/// Points of an image as it is stored, at `stored`, after its EXIF orientation is applied.
Polygon upright_points(Polygon points, ImageSize stored, int orientation);

}  // namespace lungo::datasets

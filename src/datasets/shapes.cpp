#include "datasets/shapes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lungo::datasets {

Corners corners_around(const std::vector<Polygon>& polygons) {
  Corners corners = {INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Polygon& polygon : polygons) {
    for (std::size_t i = 0; i < polygon.size(); ++i) {
      corners[i % 2] = std::min(corners[i % 2], polygon[i]);
      corners[2 + i % 2] = std::max(corners[2 + i % 2], polygon[i]);
    }
  }
  return corners;
}

Corners corners_of(const Box& box) {
  return {box.xmin, box.ymin, box.xmax, box.ymax};
}

std::array<double, 4> xywh_of(const Corners& corners) {
  return {corners[0], corners[1], corners[2] - corners[0], corners[3] - corners[1]};
}

Polygon rectangle_of(const Corners& corners) {
  const auto [left, top, right, bottom] = corners;
  return {left, top, right, top, right, bottom, left, bottom};
}

Polygon ellipse_of(double x, double y, double radius_x, double radius_y) {
  constexpr int kCorners = 64;
  Polygon rim;
  for (int i = 0; i < kCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kCorners;
    rim.push_back(x + radius_x * std::cos(angle));
    rim.push_back(y + radius_y * std::sin(angle));
  }
  return rim;
}

Polygon rotated(Polygon polygon, double degrees, double x, double y) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  for (std::size_t i = 0; i < polygon.size(); i += 2) {
    const double across = polygon[i] - x;
    const double down = polygon[i + 1] - y;
    polygon[i] = x + across * cosine - down * sine;
    polygon[i + 1] = y + across * sine + down * cosine;
  }
  return polygon;
}

Mask mask_from_patch(const Image& patch, double left, double top, ImageSize size) {
  const auto first_x = static_cast<Index>(std::clamp(left, -1e9, 1e9));
  const auto first_y = static_cast<Index>(std::clamp(top, -1e9, 1e9));
  const Index end_x = std::min<Index>(first_x + patch.width, size.width);
  const Index end_y = std::min<Index>(first_y + patch.height, size.height);
  Image whole(size.width, size.height, 1);
  for (Index y = std::max<Index>(first_y, 0); y < end_y; ++y) {
    for (Index x = std::max<Index>(first_x, 0); x < end_x; ++x)
      whole.row(y)[x] = patch.row(y - first_y)[x - first_x];
  }
  return Mask::from_pixels(whole.pixels, size.width, size.height);
}

Image image_of(const Mask& mask) {
  Image image(mask.width, mask.height, 1);
  image.pixels = mask.pixels();
  return image;
}

Polygon upright_points(Polygon points, ImageSize stored, int orientation) {
  // Orientations 5 to 8 are 1 to 4 after a transposition.
  const bool transposes = orientation > 4;
  const int flip = transposes ? orientation - 4 : orientation;
  if (transposes) std::swap(stored.width, stored.height);
  for (std::size_t i = 0; i < points.size(); i += 2) {
    if (transposes) std::swap(points[i], points[i + 1]);
    if (flip == 2 || flip == 3) points[i] = stored.width - points[i];
    if (flip == 3 || flip == 4) points[i + 1] = stored.height - points[i + 1];
  }
  return points;
}

}  // namespace lungo::datasets

// Axis-aligned boxes. All of it is constexpr, so kernels can use it too.
#pragma once

#include <algorithm>

namespace lungo {

/// In pixels or in fractions of an image. A box's width is xmax - xmin, with no 1 added.
struct Box {
  float xmin = 0;
  float ymin = 0;
  float xmax = 0;
  float ymax = 0;

  /// From four values in the order of the members.
  static constexpr Box at(const float* corners) {
    return {corners[0], corners[1], corners[2], corners[3]};
  }
  static constexpr Box around(float x, float y, float width, float height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  constexpr void write_to(float* corners) const {
    corners[0] = xmin;
    corners[1] = ymin;
    corners[2] = xmax;
    corners[3] = ymax;
  }

  constexpr float width() const { return xmax - xmin; }
  constexpr float height() const { return ymax - ymin; }
  constexpr float centre_x() const { return (xmin + xmax) / 2; }
  constexpr float centre_y() const { return (ymin + ymax) / 2; }
  /// True also if a corner is NaN.
  constexpr bool empty() const { return !(xmax > xmin) || !(ymax > ymin); }
  constexpr float area() const { return empty() ? 0 : width() * height(); }

  constexpr Box scaled(float x, float y) const { return {xmin * x, ymin * y, xmax * x, ymax * y}; }
  constexpr Box shifted(float x, float y) const { return {xmin + x, ymin + y, xmax + x, ymax + y}; }
  /// With every corner between 0 and the limit.
  constexpr Box clipped(float right = 1, float bottom = 1) const {
    return {std::min(std::max(xmin, 0.F), right), std::min(std::max(ymin, 0.F), bottom),
            std::min(std::max(xmax, 0.F), right), std::min(std::max(ymax, 0.F), bottom)};
  }

  constexpr bool operator==(const Box&) const = default;
};

/// Empty if they do not meet.
constexpr Box intersection(const Box& a, const Box& b) {
  return {std::max(a.xmin, b.xmin), std::max(a.ymin, b.ymin), std::min(a.xmax, b.xmax),
          std::min(a.ymax, b.ymax)};
}

/// The smallest box that holds both.
constexpr Box enclosure(const Box& a, const Box& b) {
  return {std::min(a.xmin, b.xmin), std::min(a.ymin, b.ymin), std::max(a.xmax, b.xmax),
          std::max(a.ymax, b.ymax)};
}

/// In fractions of `window`.
constexpr Box seen_through(const Box& window, const Box& box) {
  return box.shifted(-window.xmin, -window.ymin).scaled(1 / window.width(), 1 / window.height());
}

/// Intersection over union, or Jaccard overlap.
constexpr float iou(const Box& a, const Box& b) {
  const float shared = intersection(a, b).area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

/// The share of `covered` that lies inside `cover`.
constexpr float coverage(const Box& covered, const Box& cover) {
  const float shared = intersection(covered, cover).area();
  return shared > 0 ? shared / covered.area() : 0;
}

}  // namespace lungo

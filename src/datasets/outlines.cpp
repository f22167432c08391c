#include "datasets/outlines.hpp"

#include "data/opencv.hpp"
#include "datasets/shapes.hpp"

namespace lungo::datasets {
namespace {

using Contour = std::vector<cv::Point>;

// OpenCV follows the pixels' centres, which at twice the size round to their edges.
std::vector<Contour> contours_at_twice_the_size(const Mask& mask, int which) {
  cv::Mat doubled;
  cv::resize(matrix_of(image_of(mask)), doubled, {}, 2, 2, cv::INTER_NEAREST);
  std::vector<Contour> contours;
  cv::findContours(doubled, contours, which, cv::CHAIN_APPROX_SIMPLE);
  return contours;
}

Polygon halved(const Contour& contour) {
  Polygon polygon;
  cv::Point last(-1, -1);
  for (const cv::Point& centre : contour) {
    const cv::Point corner((centre.x + 1) / 2, (centre.y + 1) / 2);
    if (corner != last) polygon.insert(polygon.end(), {1.0 * corner.x, 1.0 * corner.y});
    last = corner;
  }
  return polygon;
}

}  // namespace

std::vector<Polygon> contours_of(const Mask& mask) {
  std::vector<Polygon> polygons;
  std::ranges::transform(contours_at_twice_the_size(mask, cv::RETR_LIST),
                         std::back_inserter(polygons), halved);
  return polygons;
}

std::vector<Polygon> editable_outline(const Mask& mask) {
  const std::vector<Contour> parts = contours_at_twice_the_size(mask, cv::RETR_EXTERNAL);
  if (parts.empty()) return {};
  const Contour largest =
      std::ranges::max(parts, {}, [](const Contour& part) { return cv::contourArea(part); });
  Contour simple;
  cv::approxPolyDP(largest, simple, std::max(2.0, cv::arcLength(largest, true) / 1000), true);
  Polygon outline = halved(simple);
  if (outline.size() < 6) return {};
  return {std::move(outline)};
}

}  // namespace lungo::datasets

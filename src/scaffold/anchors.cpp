#include "scaffold/anchors.hpp"

#include <algorithm>
#include <cmath>

namespace lungo::scaffold {
namespace {

constexpr int kMostRounds = 100;
constexpr Index kMostBoxes = 50'000;

void sort_by_area(std::vector<Box>& boxes) {
  std::stable_sort(boxes.begin(), boxes.end(),
                   [](const Box& a, const Box& b) { return a.area() < b.area(); });
}

std::vector<Box> letterboxed(const std::vector<ObjectSize>& objects, float side) {
  std::vector<Box> boxes;
  for (Index i = 0; i < std::ssize(objects); i += divide_up(std::ssize(objects), kMostBoxes)) {
    const ObjectSize& object = objects[i];
    boxes.push_back({0, 0, std::max(side * object.width * std::min(object.image_aspect, 1.F), 1.F),
                     std::max(side * object.height / std::max(object.image_aspect, 1.F), 1.F)});
  }
  sort_by_area(boxes);
  return boxes;
}

// Evenly spaced in the logarithm of the size, so that rare small or large objects get an anchor.
std::vector<Box> first_anchors(const std::vector<Box>& boxes, int count) {
  const float least = boxes[boxes.size() / 50].area();
  const float most = boxes[boxes.size() - 1 - boxes.size() / 50].area();
  std::vector<Box> anchors;
  for (int i = 0; i < count; ++i) {
    const float area =
        least * std::pow(most / least, (static_cast<float>(i) + 0.5F) / static_cast<float>(count));
    anchors.push_back(*std::partition_point(boxes.begin(), boxes.end() - 1,
                                            [&](const Box& box) { return box.area() < area; }));
  }
  return anchors;
}

// An anchor that no box is nearest to stays where it is.
std::vector<Box> moved_to_means(std::vector<Box> anchors, const std::vector<Box>& boxes) {
  std::vector<Box> sums(anchors.size());
  std::vector<float> counts(anchors.size());
  for (const Box& box : boxes) {
    const auto nearest =
        std::max_element(anchors.begin(), anchors.end(),
                         [&](const Box& a, const Box& b) { return iou(a, box) < iou(b, box); }) -
        anchors.begin();
    sums[nearest].xmax += box.xmax;
    sums[nearest].ymax += box.ymax;
    ++counts[nearest];
  }
  for (std::size_t i = 0; i < anchors.size(); ++i) {
    if (counts[i] > 0) anchors[i] = sums[i].scaled(1 / counts[i], 1 / counts[i]);
  }
  return anchors;
}

}  // namespace

std::vector<Box> fitted_anchors(const std::vector<ObjectSize>& objects, int count,
                                float input_side) {
  const std::vector<Box> boxes = letterboxed(objects, input_side);
  std::vector<Box> anchors = first_anchors(boxes, count);
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<Box> moved = moved_to_means(anchors, boxes);
    if (moved == anchors) break;
    anchors = std::move(moved);
  }
  sort_by_area(anchors);
  return anchors;
}

}  // namespace lungo::scaffold

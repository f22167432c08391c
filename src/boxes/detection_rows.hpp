// From each image's boxes to the rows of a blob of detections.
#pragma once

#include "boxes/detections.hpp"
#include "boxes/nms.hpp"

namespace lungo {

/// With placeholders, if no image has a box.
inline std::vector<DetectionRow> detection_rows(const std::vector<std::vector<ScoredBox>>& images) {
  std::vector<DetectionRow> rows;
  for (std::size_t image = 0; image < images.size(); ++image) {
    for (const ScoredBox& one : images[image])
      rows.push_back(
          {static_cast<float>(image), static_cast<float>(one.label), one.score, one.box});
  }
  if (!rows.empty()) return rows;
  for (std::size_t image = 0; image < images.size(); ++image)
    rows.push_back({static_cast<float>(image)});
  return rows;
}

}  // namespace lungo

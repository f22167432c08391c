// What a net has made of each test image, beside its labels. All of the analysis follows from it.
#pragma once

#include <functional>
#include <string>

#include "boxes/average_precision.hpp"

namespace lungo::analysis {

struct Label {
  int label = 0;
  Box box;
  LabelledBox::Kind kind = LabelledBox::Kind::kCounted;

  bool counts() const { return kind == LabelledBox::Kind::kCounted; }
};

struct Found {
  int label = 0;
  float score = 0;
  Box box;
};

/// Boxes are in the pixels that it was labelled in. A classifier's image is one pixel, with one
/// label and its best class as the one thing found, so that the same code serves both.
struct TestedImage {
  Index record = 0;
  std::string name;
  int width = 1;
  int height = 1;
  std::vector<Label> labels;
  std::vector<Found> found;  ///< Best first.
};

/// A score of the whole set, as a function of how many times each image counts.
struct Metric {
  std::string name;
  std::function<double(std::span<const int>)> of;
};

struct Evidence {
  bool detects = false;
  std::vector<std::string> class_names;  ///< By label. Some may be missing.
  std::vector<TestedImage> images;
  std::vector<Metric> metrics;  ///< The net's own first.
};

}  // namespace lungo::analysis

// What would spoil training on a dataset, or its score.
#pragma once

#include "datasets/survey.hpp"

namespace lungo::datasets {

struct Finding {
  struct Case {
    std::string text;  ///< It names its files.
    Indices images;
  };

  std::string kind;  ///< A fixed word, for programs.
  std::string message;
  std::string help;
  std::vector<Case> cases;
};

struct SplitCounts {
  std::string name;  ///< Empty for a dataset that is not divided.
  Indices images;    ///< Those that can be read.
  Indices objects_by_class;
  Indices images_by_class;
};

struct Diagnosis {
  std::vector<SplitCounts> splits;
  std::vector<Finding> findings;  ///< The gravest first.
};

/// The shorter side of a box that a detector can still learn, in pixels of its input.
constexpr int kSmallestBoxSide = 4;

/// A dataset without splits is examined as it would be divided, but an LMDB as it is.
/// `input_size` is the longer side of the net's input.
Diagnosis examine(const Catalog& catalog, int input_size);

/// Its width and height in pixels, once the longer side of its image is `input_size`.
std::pair<float, float> size_at_input(const SurveyedImage& image, const SurveyedObject& object,
                                      int input_size);

/// The groups of names that differ only in case, spaces, hyphens and underscores, by their places.
std::vector<std::vector<int>> similar_names(const std::vector<std::string>& names);

}  // namespace lungo::datasets

// How a folder with a file of annotations for each image divides itself: by lists, or by folders.
#pragma once

#include <string>
#include <vector>

#include "datasets/annotated_source.hpp"
#include "datasets/part.hpp"

namespace lungo::datasets {

struct OwnSplit {
  std::string name;
  bool is_listed = false;
  Indices images;                    ///< Once each, with or without annotations.
  std::vector<AnnotatedImage> lost;  ///< A fault for each line of a list that names no image.
};

/// From the lists among `files` in `ImageSets/Main` or named as `train.txt` is, and from the
/// folders of `images` that are named for other splits. Paths are relative to `root`.
std::vector<OwnSplit> find_own_splits(const std::string& root,
                                      const std::vector<std::string>& files,
                                      const std::vector<AnnotatedImage>& images);

}  // namespace lungo::datasets

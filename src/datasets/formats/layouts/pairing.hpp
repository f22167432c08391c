// Which image each file of annotations belongs to.
#pragma once

#include <string>
#include <vector>

#include "datasets/annotated_source.hpp"

namespace lungo::datasets {

/// Whether a folder is named for the sort of file in it, as `images` and `Annotations` are.
bool is_sort_folder(const std::string& name);

/// Whether it is an image's file, and no mask or preview, which have the names of their images.
bool is_photo(const std::string& file);

/// A path without those folders and its extension, which an image and its annotation share.
std::string pairing_key(const std::string& path);

struct AnnotationFile {
  std::string path;
  std::string image_name;  ///< As it says itself.
  bool holds_image = false;
  std::string fault;  ///< If it cannot be read.
};

/// One for each annotation, and then one for each image that has none. The paths that go in are
/// relative to `root`.
std::vector<AnnotatedImage> pair_up(const std::string& root,
                                    const std::vector<AnnotationFile>& annotations,
                                    const std::vector<std::string>& images);

}  // namespace lungo::datasets

// Labelled samples, as the Data and ImageData layers read them.
#pragma once

#include <memory>
#include <string>

#include "data/dataset.hpp"
#include "data/transform.hpp"
#include "lungo/error.hpp"

namespace lungo {

/// It has two tops: the transformed data, and the label. Only the first record is read now, and it
/// sets the shape of all.
std::shared_ptr<const Dataset> open_datum_dataset(const std::string& path,
                                                  const Transform& transform,
                                                  const Location& named_at);

struct ImageList {
  std::string path;
  std::string root;
  int width = 0;  ///< To resize to, unless it is 0.
  int height = 0;
};

/// The same for Caffe's list of images. All of its paths are checked now.
std::shared_ptr<const Dataset> open_image_list(const ImageList& list, const Transform& transform,
                                               const Location& named_at);

}  // namespace lungo

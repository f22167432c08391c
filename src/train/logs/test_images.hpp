// Stored images, with their ground truth and what a net has made of them.
#pragma once

#include "data/detection.hpp"
#include "lungo/params.hpp"
#include "train/logs/details.hpp"

namespace lungo {

struct Classified {
  Index record = 0;
  int ground_truth = 0;
  int predicted = 0;
};

struct Detected {
  Index record = 0;
  std::vector<Detection> found;  ///< Best first, in the pixels of the image as it is stored.
};

/// Both read the records again, from where the layer does. One that is no image is left out.
std::vector<TestImage> images_of(const std::vector<Classified>& samples, const Params& layer);
std::vector<TestImage> images_of(const std::vector<Detected>& samples, const Params& layer,
                                 const std::vector<std::string>& class_names);

}  // namespace lungo

// Warped windows of images, as the WindowData layer draws them for R-CNN.
#pragma once

#include <memory>

#include "data/dataset.hpp"
#include "data/transform.hpp"

namespace lungo {

struct WindowSampling {
  std::string file;
  std::string root;
  Index batch_size = 1;
  float object_overlap = 0.5F;      ///< A window with at least this much is an object...
  float background_overlap = 0.5F;  ///< ...and one with less than this is background.
  float object_share = 0.25F;
  Index context = 0;  ///< Pixels around the window, after warping.
  bool square = false;
};

/// A record is a place in a batch, and draws its window at random: the background comes first, and
/// then the objects. So it must not be shuffled.
std::shared_ptr<const Dataset> open_window_dataset(const WindowSampling& sampling,
                                                   const Transform& transform,
                                                   const Location& named_at);

}  // namespace lungo

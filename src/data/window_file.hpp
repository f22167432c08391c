// R-CNN's window file: images, each with boxes, their classes and their overlaps with an object.
#pragma once

#include <string>
#include <vector>

#include "data/image_list.hpp"
#include "lungo/error.hpp"

namespace lungo {

struct Window {
  int image = 0;
  int label = 0;
  float overlap = 0;
  // The first and the last pixel on each axis.
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
};

struct WindowFile {
  std::vector<LabelledFile> images;
  int channels = 0;
  std::vector<Window> windows;
};

/// `root` is put before each image's path.
WindowFile read_window_file(const std::string& path, const std::string& root,
                            const Location& named_at);

}  // namespace lungo

// Images as OpenCV sees them. Only source files include this.
#pragma once

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include "data/image.hpp"

namespace lungo {

// OpenCV has no read-only matrix. Its functions write in place to one of the right size and type.
inline cv::Mat matrix_at(const void* pixels, int width, int height, int channels) {
  // Callers already run one image on each thread.
  [[maybe_unused]] static const bool single_threaded = (cv::setNumThreads(0), true);
  return {height, width, CV_8UC(channels), const_cast<void*>(pixels)};
}

inline cv::Mat matrix_of(const Image& image) {
  return matrix_at(image.pixels.data(), image.width, image.height, image.channels);
}

}  // namespace lungo

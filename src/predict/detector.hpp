// From a detector's output to objects in an image's own pixels.
#pragma once

#include "data/detection.hpp"
#include "predict/image_input.hpp"

namespace lungo {

/// The last of the blobs whose rows are detections, or null.
const Blobs::value_type* find_detections(const Blobs& blobs);

/// Best first. `blobs` are what the net gave for an image of this size. One that has a square for
/// each row of the detections holds their masks.
std::vector<Detection> detections_in(const Blobs& blobs, const augment::Frame& frame,
                                     augment::Size image);

/// Without the background, if one of the net's layers says.
std::optional<Index> detector_classes(const Params& net);
/// A detector's labels count from 1, and a list of names may leave the background out.
std::vector<std::string> with_background(std::vector<std::string> names);

/// Squares, or less where the image is smaller, that cover it and overlap by a quarter or more.
std::vector<augment::Rectangle> tiles_of(augment::Size image, int side);

/// Collects what is found in an image and in its tiles.
class TiledDetections {
 public:
  TiledDetections(augment::Size image, std::vector<Detection> in_whole)
      : image_(image), found_(std::move(in_whole)) {}

  /// `found` is in the tile's pixels.
  void add(augment::Rectangle tile, std::vector<Detection> found);
  /// Best first, with each object once. One that a tile's edge cuts counts only if no view shows
  /// it whole, and its pieces are then joined.
  std::vector<Detection> merged() const;

 private:
  augment::Size image_;
  std::vector<Detection> found_;
  std::vector<Detection> cut_;
};

}  // namespace lungo

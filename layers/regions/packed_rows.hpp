// Tops in which each image has as many rows as a kernel has found for it.
#pragma once

#include <numeric>

#include "device/host_access.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// Each image has `room` items. Those that it has found come first, in the order of the images, and
/// the rest fill the top up.
struct PackedRows {
  constexpr bool has(Index image, Index item) const {
    return static_cast<float>(item) < counts[image];
  }

  constexpr Index place_of(Index image, Index item) const {
    Index before = 0;
    Index after = 0;
    for (Index other = 0; other < images; ++other) {
      if (other != image) (other < image ? before : after) += static_cast<Index>(counts[other]);
    }
    return has(image, item) ? before + item : image * room + item + after;
  }

  /// Cuts the tops from `first` up to `end` down to what was found. A GPU would have to be waited
  /// for, so there it leaves them whole if it may.
  void trim(const Context& c, int first, int end, bool may_pad) const {
    if (may_pad && c.device.is_gpu()) return;
    const HostInput found(c.device, {counts, {images}});
    const auto rows =
        static_cast<Index>(std::accumulate(found.values().begin(), found.values().end(), 0.0));
    for (int top = first; top < end; ++top)
      c.shrink_output(top, c.outputs[top].shape.with(0, rows));
  }

  float* counts;  ///< For each image.
  Index images;
  Index room;
};

}  // namespace lungo

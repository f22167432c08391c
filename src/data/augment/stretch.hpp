// Bilinear drawing of a picture whose axes stay as they are, which is most of a mosaic's work.
#pragma once

#include "data/augment/pixels.hpp"

namespace lungo::augment {

/// Pixel `i` along one axis of what is drawn shows the source at `start + i * step`, where the
/// centre of its first pixel is 0. Its edges go on beyond it.
struct Stretch {
  float start = 0;
  float step = 1;
};

/// Both have the same channels.
void draw_stretched(const Image& from, Stretch across, Stretch down, const Rectangle& area,
                    Image& to);

}  // namespace lungo::augment

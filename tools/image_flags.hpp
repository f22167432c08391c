// The flags that say how images are prepared.
#pragma once

#include <gflags/gflags.h>

#include "predict/image_input.hpp"

DECLARE_string(labels);
DECLARE_string(resize);

namespace lungo::tool {

/// Height and width, if `--resize` is given.
std::optional<Shape> resize_flag();

std::optional<PixelRange> pixel_range_flag();

ImageOptions image_options();

}  // namespace lungo::tool

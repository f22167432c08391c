// Generated images of coloured shapes, with their boxes and masks.
#pragma once

#include "data/annotated_record.hpp"

namespace lungo::test {

/// On black: a red rectangle (label 1) in the left half and a green triangle (label 2) in the
/// right. The first has a polygon and the second a mask. The image is a PNG.
AnnotatedRecord shapes(int width, int height, int seed);

/// An LMDB of `count` such images, whose classes are named "red box" and "green".
void put_shapes(const std::string& path, int count, int width = 64, int height = 64);

}  // namespace lungo::test

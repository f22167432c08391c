// One of COCO's annotations.
#pragma once

#include "datasets/formats/json.hpp"

namespace lungo::datasets {

/// Fills in all but the class. Throws as Annotation::add describes.
void read_coco_object(const Json& annotation, ImageSize size, MarkedObject& marked);

}  // namespace lungo::datasets

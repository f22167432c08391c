// One region of Label Studio's, whose numbers are percentages of the image.
#pragma once

#include "datasets/formats/json.hpp"

namespace lungo::datasets {

/// Whether this `value` of a result has a shape, and is not about the whole image.
bool is_region(const Json& value);

/// Those under `rectanglelabels`, `labels` and the like.
std::vector<std::string> labels_of_region(const Json& value);

/// Throws as Annotation::add describes.
void read_region(const Json& value, ImageSize size, MarkedObject& marked);

}  // namespace lungo::datasets

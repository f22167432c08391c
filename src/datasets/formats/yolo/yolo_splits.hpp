// The images that a `data.yaml` names, with their labels.
#pragma once

#include "datasets/formats/yolo/data_yaml.hpp"

namespace lungo::datasets {

/// All but the classes. It has no source if no split can be read.
Part open_yaml_splits(const YoloSettings& settings, const AnnotationReader& read);

}  // namespace lungo::datasets

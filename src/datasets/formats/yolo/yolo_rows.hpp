// YOLO's text files: a class and a box or a polygon on each line, in fractions of the image.
#pragma once

#include "datasets/formats/yolo/data_yaml.hpp"

namespace lungo::datasets {

/// By its first row.
bool is_yolo_annotation(const std::string& file);

/// Without names in `settings`, classes go by their numbers. Throws Error unless `sixth_value` is
/// empty or one that `--sixth_value` takes.
AnnotationReader yolo_reader(const YoloSettings& settings, const std::string& sixth_value);

}  // namespace lungo::datasets

// Pascal VOC's XML, as labelImg, roLabelImg, CVAT, Roboflow and MATLAB write it too.
#pragma once

#include "datasets/annotation.hpp"

namespace lungo::datasets {

Annotation read_voc(const std::string& path, ImageSize upright);

}  // namespace lungo::datasets

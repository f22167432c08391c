// Pascal VOC's scoring: which detections are right, and the area under precision and recall.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "boxes/box.hpp"
#include "lungo/shape.hpp"

namespace lungo {

struct LabelledBox {
  enum class Kind {
    kCounted,
    kIgnored,  ///< To find it is neither right nor wrong.
    kCrowd,    ///< Nor is it to find something inside it.
  };
  Box box;
  Kind kind = Kind::kCounted;
};

enum class Verdict { kRight, kWrong, kIgnored };

/// For one class in one image, with the detections best first. Each takes the object of highest
/// IoU, and is wrong if that is below the threshold or the object is taken.
std::vector<Verdict> judge_detections(std::span<const Box> detections,
                                      std::span<const LabelledBox> objects, float threshold);

enum class ApVersion {
  kElevenPoint,  ///< VOC 2007: the best precision at the recalls 0, 0.1 and so on.
  kMaxIntegral,  ///< VOC 2010 on, and ILSVRC: the area under the best precision at each recall.
  kIntegral,     ///< The area under the curve as it is.
};

/// From "11point", "MaxIntegral" or "Integral".
std::optional<ApVersion> ap_version_named(std::string_view name);
std::string_view name_of(ApVersion version);

struct JudgedDetection {
  float score = 0;  ///< Not NaN.
  bool right = false;
};

/// Of one class, with this many objects in the whole set. Equal scores keep their order.
double average_precision(std::vector<JudgedDetection> detections, Index objects, ApVersion version);

/// The same from the precision at each right detection, best first.
double average_of_precisions(std::vector<double> precisions, Index objects, ApVersion version);

/// Its curve of precision over recall, as `precision_curve` gives it. Empty without objects.
std::vector<double> precision_curve_of(std::vector<JudgedDetection> detections, Index objects);

}  // namespace lungo

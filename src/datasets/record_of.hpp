// From what a file says about an image to its record: checked, labelled and upright.
#pragma once

#include "datasets/annotation.hpp"
#include "datasets/class_table.hpp"

namespace lungo::datasets {

/// Whether boxes that are read as a position and a size were written as two corners. One box
/// seldom shows that, so it is summed over a dataset.
struct CornerSigns {
  CornerSigns& operator+=(const CornerSigns& more);
  bool are_convincing() const;

  Index boxes = 0;
  Index possible = 0;  ///< They make a box inside the image, when read as corners.
  Index likely = 0;    ///< And as a size they reach well past its edge, or contradict themselves.
  Index certain = 0;   ///< And their area or outline is that of the corners.
};

/// What a user should hear about an image that has a record.
struct Remarks {
  std::vector<std::string> dropped;  ///< Each object, with its place, and why.
  bool reaches_outside = false;
  bool rescaled = false;
  bool labelled_before_turn = false;
  bool has_keypoints = false;
  bool is_in_fractions = false;  ///< Every box lies within a pixel or two of the origin.
  CornerSigns corner_signs;
};

/// Without its Datum. Throws Error, in the form that faults.hpp describes.
AnnotatedRecord record_of(Annotation annotation, ImageSize upright, int orientation,
                          const ClassTable& classes, Remarks& remarks);

}  // namespace lungo::datasets

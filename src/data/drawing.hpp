// Boxes, masks and captions drawn on a picture.
#pragma once

#include <span>
#include <string>

#include "boxes/box.hpp"
#include "boxes/mask.hpp"
#include "data/annotated_record.hpp"
#include "data/picture.hpp"

namespace lungo {

struct Mark {
  Box box;        ///< In pixels. It may reach outside the picture.
  int label = 0;  ///< Chooses the colour.
  std::string caption;
  const Mask* mask = nullptr;  ///< Of any size: it is stretched over the whole picture.
};

/// In colour. Where captions cover each other, the earlier mark's is on top.
Picture drawn(Picture picture, std::span<const Mark> marks);

/// `picture` with the record's boxes, masks and class names on it, and enlarged if it is small.
Picture with_objects(Picture picture, const AnnotatedRecord& record,
                     const std::vector<std::string>& class_names);

/// What is drawn for a caption, in a font that has only ASCII. Latin letters lose their accents,
/// and words in other scripts give way to the label: "猫 0.93" is "#3 0.93".
std::string drawable_caption(const std::string& caption, int label);

}  // namespace lungo

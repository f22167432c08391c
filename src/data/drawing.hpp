// Boxes, masks and captions drawn on an image.
#pragma once

#include <span>
#include <string>

#include "boxes/box.hpp"
#include "boxes/mask.hpp"
#include "data/annotated_record.hpp"
#include "data/image.hpp"

namespace lungo {

struct Mark {
  Box box;        ///< In pixels. It may reach outside the image.
  int label = 0;  ///< Chooses the colour.
  std::string caption;
  const Mask* mask = nullptr;  ///< Of any size: it is stretched over the whole image.
};

/// In colour. Where captions cover each other, the earlier mark's is on top.
Image drawn(Image image, std::span<const Mark> marks);

/// `image` with the record's boxes, masks and class names on it, and enlarged if it is small.
Image with_objects(Image image, const AnnotatedRecord& record,
                   const std::vector<std::string>& class_names);

}  // namespace lungo

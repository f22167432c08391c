// The SSD fork's record of an image and its objects, with what Lungo adds to it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "boxes/box.hpp"
#include "boxes/mask.hpp"
#include "data/datum.hpp"

namespace lungo {

struct Object {
  int label = 0;     ///< From 1. 0 is the background's.
  int instance = 0;  ///< Counts the image's objects of this label.
  Box box;           ///< In fractions of the image.
  bool difficult = false;
  bool crowd = false;  ///< Many objects under one label. It is stored as difficult too.

  // The outline is one of these two, or neither.
  std::vector<Polygon> polygons;
  std::optional<Mask> mask;

  // As a COCO file gives them, in pixels, so that scores equal those of COCO's tools.
  std::optional<std::array<double, 4>> xywh;
  std::optional<double> area;

  bool has_outline() const { return mask || !polygons.empty(); }
  /// Its outline in an image of this size, which is the record's. It must have one.
  Mask outline(int width, int height) const;
};

struct AnnotatedRecord {
  Datum datum;
  std::vector<Object> objects;  ///< Stored by label, in the order in which labels first appear.

  // The fork's tools write none of these.
  int width = 0;  ///< Of the upright image as it was labelled.
  int height = 0;
  std::string image_id;  ///< The dataset's own, as JSON: `42` or `"a17"`.
  std::string file_name;
};

/// Throws Error, in the form that faults.hpp describes.
AnnotatedRecord parse_annotated(std::string_view record);
/// All but `datum`, whose bytes are not touched.
AnnotatedRecord parse_annotations(std::string_view record);
/// Numbers the instances afresh.
std::string serialize(const AnnotatedRecord& record);

/// Whether this is an AnnotatedDatum, and not a Datum.
bool is_annotated(std::string_view record);

}  // namespace lungo

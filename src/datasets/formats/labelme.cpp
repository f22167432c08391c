// LabelMe's JSON, as X-AnyLabeling writes it too.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "data/text_codes.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/json.hpp"
#include "datasets/formats/layouts/annotated_folder.hpp"

namespace lungo::datasets {
namespace {

Polygon points_of(const Json& shape) {
  Polygon points = points_in(member(shape, "points"));
  if (points.empty()) throw Error("has no points");
  return points;
}

// Its centre, and a point on its rim.
Polygon circle_of(const Polygon& points) {
  if (points.size() != 4) throw Error("is a circle, but not of two points");
  const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
  return ellipse_of(points[0], points[1], radius, radius);
}

// A PNG of the box alone.
Mask mask_of(const Json& shape, const Corners& box, ImageSize size) {
  Image patch;
  try {
    patch = decode_image(from_base64(text_of(member(shape, "mask"))), 1).image;
  } catch (const Error& fault) {
    throw Error(
        fmt::format("has a `mask` that cannot be read: {}", fault.diagnostics().front().message));
  }
  return mask_from_patch(patch, box[0], box[1], size);
}

void read_shape(const Json& shape, ImageSize size, MarkedObject& marked) {
  marked.class_name = class_name_in(text_of(member(shape, "label")));
  if (marked.class_name == "__ignore__" || marked.class_name == "_background_")
    throw NoObject{"is no object"};
  const std::string type =
      lower_case(std::string(without_blanks(text_of(member(shape, "shape_type")))));
  if (type == "line" || type == "point" || type == "points" || type == "linestrip")
    throw shape_without_area(type);

  const Polygon points = type == "circle" ? circle_of(points_of(shape)) : points_of(shape);
  marked.corners = corners_around({points});
  marked.group = text_of(member(shape, "group_id"));
  if (type == "mask") {
    if (size.known()) marked.object.mask = mask_of(shape, marked.corners, size);
  } else if (type.empty() || type == "polygon" || type == "circle" || type == "rotation" ||
             type == "oriented_rectangle") {
    if (points.size() < 6) throw NoObject{"is a polygon of fewer than three points"};
    marked.set_outline(points);
  } else if (type != "rectangle") {
    throw Error(fmt::format("has the unknown `shape_type` `{}`", visible(type)));
  }
  for (const Json* values : {&shape, &member(shape, "flags"), &member(shape, "attributes")})
    apply_attributes(*values, marked);
}

Annotation read_labelme(const std::string& path, ImageSize upright) {
  const Json file = read_json(path);
  if (!member(file, "shapes").is_array()) throw Error("it has no list of `shapes`");
  Annotation annotation{.size = size_in(file, "imageWidth", "imageHeight"),
                        .clips = true,
                        .image_name = text_of(member(file, "imagePath")),
                        .image_base64 = text_of(member(file, "imageData"))};
  const ImageSize size = upright.known() && annotation.size.known() ? annotation.size : upright;
  Index number = 0;
  for (const Json& shape : member(file, "shapes")) {
    annotation.add(fmt::format("shape {}", ++number),
                   [&](MarkedObject& marked) { read_shape(shape, size, marked); });
  }
  return annotation;
}

bool is_labelme_annotation(const std::string& file) {
  const std::string head = head_of(file);
  return head.find("\"shapes\"") != head.npos || head.find("\"imageData\"") != head.npos;
}

bool recognises_labelme(const std::string& path) {
  return has_file(path, ".json", is_labelme_annotation);
}

std::vector<Part> open_labelme(const std::string& path, const ReadOptions& options) {
  const FileFormat format{"LabelMe", ".json", is_labelme_annotation, read_labelme};
  return {AnnotatedFolder(DatasetFiles(path), format, options.threads).open()};
}

}  // namespace

Format labelme_format() {
  return {"labelme", {}, recognises_labelme, open_labelme, /*marks_objects*/ true};
}

}  // namespace lungo::datasets

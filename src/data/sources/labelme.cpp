// LabelMe's JSON, as X-AnyLabeling writes it too.
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "data/lines.hpp"
#include "data/sources/annotated_folder.hpp"
#include "data/sources/file_tree.hpp"
#include "data/sources/formats.hpp"
#include "data/sources/json.hpp"
#include "data/sources/text_codes.hpp"

namespace lungo::sources {
namespace {

Polygon points_of(const Json& shape) {
  Polygon points;
  for (const Json& point : member(shape, "points")) {
    const std::vector<double> xy = numbers_of(point, "a point");
    if (xy.size() != 2)
      throw Error(fmt::format("has a point of {}", counted(std::ssize(xy), "number")));
    points.insert(points.end(), xy.begin(), xy.end());
  }
  if (points.empty()) throw Error("has no points");
  return points;
}

// Its centre, and a point on its rim. The corners are a multiple of four, so the box is exact.
Polygon circle_of(const Polygon& points) {
  constexpr int kCorners = 64;
  if (points.size() != 4) throw Error("is a circle, but not of two points");
  const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
  Polygon rim;
  for (int i = 0; i < kCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kCorners;
    rim.push_back(points[0] + radius * std::cos(angle));
    rim.push_back(points[1] + radius * std::sin(angle));
  }
  return rim;
}

// A PNG of the box alone.
Mask mask_of(const Json& shape, const Corners& box, PictureSize size) {
  Picture patch;
  try {
    patch = decode_picture(from_base64(text_of(member(shape, "mask"))), 1).picture;
  } catch (const Error& fault) {
    throw Error(
        fmt::format("has a `mask` that cannot be read: {}", fault.diagnostics().front().message));
  }
  const auto start = [](double corner) {
    return static_cast<Index>(std::clamp(corner, -1e9, 1e9));
  };
  const Index left = start(box[0]);
  const Index top = start(box[1]);
  Picture whole(size.width, size.height, 1);
  for (Index y = std::max<Index>(top, 0); y < std::min<Index>(top + patch.height, size.height);
       ++y) {
    for (Index x = std::max<Index>(left, 0); x < std::min<Index>(left + patch.width, size.width);
         ++x)
      whole.row(y)[x] = patch.row(y - top)[x - left];
  }
  return Mask::from_pixels(whole.pixels, size.width, size.height);
}

// Returns why the shape is no object, or nothing.
std::string read_shape(const Json& shape, PictureSize size, MarkedObject& marked) {
  marked.class_name = class_name_in(text_of(member(shape, "label")));
  if (marked.class_name == "__ignore__" || marked.class_name == "_background_")
    return "is no object";
  const std::string type =
      lower_case(std::string(without_blanks(text_of(member(shape, "shape_type")))));
  if (type == "line" || type == "point" || type == "points" || type == "linestrip")
    return fmt::format("is a `{}`, which has no area", type);

  const Polygon points = type == "circle" ? circle_of(points_of(shape)) : points_of(shape);
  marked.corners = corners_around({points});
  marked.object.difficult = is_set(member(shape, "difficult"));
  if (type == "mask") {
    if (size.known()) marked.object.mask = mask_of(shape, marked.corners, size);
  } else if (type.empty() || type == "polygon" || type == "circle" || type == "rotation" ||
             type == "oriented_rectangle") {
    if (points.size() < 6) return "is a polygon of fewer than three points";
    marked.object.polygons = {points};
  } else if (type != "rectangle") {
    throw Error(fmt::format("has the unknown `shape_type` `{}`", visible(type)));
  }
  return {};
}

void join(const MarkedObject& part, MarkedObject& whole) {
  whole.corners = corners_around(
      {{part.corners.begin(), part.corners.end()}, {whole.corners.begin(), whole.corners.end()}});
  std::vector<Polygon>& polygons = whole.object.polygons;
  polygons.insert(polygons.end(), part.object.polygons.begin(), part.object.polygons.end());
}

Annotation read_labelme(const std::string& path, PictureSize upright) {
  const Json file = read_json(path);
  if (!member(file, "shapes").is_array()) throw Error("it has no list of `shapes`");
  Annotation annotation{.size = size_in(file, "imageWidth", "imageHeight"),
                        .clips = true,
                        .picture_name = text_of(member(file, "imagePath")),
                        .picture_base64 = text_of(member(file, "imageData"))};
  const PictureSize size = upright.known() && annotation.size.known() ? annotation.size : upright;
  // Shapes of one label and one `group_id` are parts of one object.
  std::map<std::pair<std::string, std::string>, std::size_t> groups;
  Index number = 0;
  for (const Json& shape : member(file, "shapes")) {
    annotation.add(fmt::format("shape {}", ++number), [&](MarkedObject& marked) {
      if (const std::string reason = read_shape(shape, size, marked); !reason.empty()) {
        annotation.dropped.push_back(fmt::format("{} {}", marked.describe(), reason));
        return false;
      }
      const std::string group = text_of(member(shape, "group_id"));
      if (group.empty() || marked.object.mask) return true;
      const auto [first, is_new] =
          groups.try_emplace({marked.class_name, group}, annotation.objects.size());
      if (!is_new) join(marked, annotation.objects[first->second]);
      return is_new;
    });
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

std::unique_ptr<Source> open_labelme(const SourceOptions& options) {
  return AnnotatedFolder(DatasetFiles(options.path),
                         {"LabelMe", ".json", is_labelme_annotation, read_labelme}, options)
      .open();
}

}  // namespace

SourceFormat labelme_format() {
  return {"labelme", {"split", "classes"}, recognises_labelme, open_labelme};
}

}  // namespace lungo::sources

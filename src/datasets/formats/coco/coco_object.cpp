#include "datasets/formats/coco/coco_object.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "datasets/formats/coco/coco_file.hpp"

namespace lungo::datasets {
namespace {

Mask mask_in(const Json& segmentation) {
  const std::vector<double> sides =
      numbers_of(member(segmentation, "size"), "the `size` of its mask");
  const Json& counts = member(segmentation, "counts");
  std::vector<std::uint32_t> runs;
  if (!counts.is_string()) {
    for (const double run : numbers_of(counts, "`counts`"))
      runs.push_back(static_cast<std::uint32_t>(
          run >= 0 && run <= kMaxImagePixels ? run : kMaxImagePixels + 1));
  }
  try {
    const ImageSize size = sides.size() == 2 ? stated_size(sides[1], sides[0]) : ImageSize{};
    return counts.is_string() ? Mask::from_compressed(text_of(counts), size.width, size.height)
                              : Mask::from_runs(std::move(runs), size.width, size.height);
  } catch (const Error& fault) {
    throw Error(
        fmt::format("has a faulty `segmentation`: {}", fault.diagnostics().front().message));
  }
}

// A part of fewer than three points covers nothing.
std::vector<Polygon> polygons_in(const Json& segmentation) {
  std::vector<Polygon> polygons;
  const auto add = [&](const Json& list) {
    Polygon polygon = numbers_of(list, "`segmentation`");
    if (polygon.size() % 2 != 0) throw Error("has a polygon with an odd count of numbers");
    if (polygon.size() >= 6) polygons.push_back(std::move(polygon));
  };
  if (!segmentation.empty() && !segmentation.front().is_array()) {
    add(segmentation);
  } else {
    for (const Json& part : segmentation) add(part);
  }
  return polygons;
}

std::array<double, 4> stated_box(const Json& annotation, const Object& object) {
  if (const Json& box = member(annotation, "bbox"); !box.empty()) {
    const std::vector<double> given = numbers_of(box, "`bbox`");
    if (given.size() != 4)
      throw Error(fmt::format("has a `bbox` of {}", counted(std::ssize(given), "number")));
    return {given[0], given[1], given[2], given[3]};
  }
  if (object.mask) return xywh_of(corners_of(object.mask->bounds()));
  if (object.polygons.empty()) throw Error("has neither `bbox` nor `segmentation`");
  return xywh_of(corners_around(object.polygons));
}

// CVAT marks every mask as a crowd, only to say that it is RLE. Its `rotation` is in degrees.
void apply_cvat_attributes(Json attributes, MarkedObject& marked) {
  Object& object = marked.object;
  if (object.mask && attributes.contains("occluded")) object.crowd = false;
  if (const Json& degrees = member(attributes, "rotation"); !degrees.is_null()) {
    if (!object.has_outline()) marked.rotate_box(number_of(degrees, "`rotation`"));
    attributes.erase("rotation");
  }
  apply_attributes(attributes, marked);
}

}  // namespace

void read_coco_object(const Json& annotation, ImageSize size, MarkedObject& marked) {
  Object& object = marked.object;
  const Json& segmentation = member(annotation, "segmentation");
  if (segmentation.is_object() && !segmentation.empty()) object.mask = mask_in(segmentation);
  if (segmentation.is_array()) object.polygons = polygons_in(segmentation);
  object.xywh = stated_box(annotation, object);
  const auto [x, y, width, height] = *object.xywh;
  marked.corners = {x, y, x + width, y + height};
  marked.as_written = object.xywh;
  const std::string mode = text_of(member(annotation, "bbox_mode"));
  if (!mode.empty() && mode != "1" && !mode.ends_with("XYWH_ABS")) {
    throw Error(fmt::format("has the `bbox_mode` {}; write xmin, ymin, width and height in pixels",
                            visible(mode)));
  }
  apply_attributes(annotation, marked);
  if (const Json& attributes = member(annotation, "attributes"); attributes.is_object())
    apply_cvat_attributes(attributes, marked);
  if (const Json& area = member(annotation, "area"); !text_of(area).empty()) {
    object.area = number_of(area, "`area`");
  } else {
    object.area = object.has_outline()
                      ? static_cast<double>(object.outline(size.width, size.height).area())
                      : width * height;
  }
}

Annotation read_coco_of_one_image(const std::string& path, ImageSize upright) {
  const Json file = read_json(path);
  if (!file.contains("annotation") && !file.contains("image"))
    throw Error("it has no list called `annotation`");
  Annotation annotation{.size = size_in(member(file, "image"), "width", "height")};
  Index number = 0;
  for (const Json& entry : member(file, "annotation")) {
    annotation.add(fmt::format("object {}", ++number), [&](MarkedObject& marked) {
      marked.class_name = class_name_in(text_of(member(entry, "category_id")));
      read_coco_object(entry, annotation.size.known() ? annotation.size : upright, marked);
    });
  }
  return annotation;
}

}  // namespace lungo::datasets

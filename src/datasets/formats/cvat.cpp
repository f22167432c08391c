// "CVAT for images": one XML file, with an `<image>` for each image.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/layouts/listing.hpp"
#include "datasets/formats/xml_file.hpp"

namespace lungo::datasets {
namespace {

double attribute_of(const XmlNode& shape, const char* name) {
  return require_number(shape.attribute(name).value(), fmt::format("`{}`", name));
}

// Of "1.5,2;3,4" or "7, 2, 9".
std::vector<double> numbers_in_attribute(const XmlNode& shape, const char* name) {
  std::string text = shape.attribute(name).value();
  std::ranges::replace(text, ';', ',');
  std::vector<double> numbers;
  for (const std::string& number : split_list(text))
    numbers.push_back(require_number(number, fmt::format("a number in `{}`", name)));
  return numbers;
}

// Runs of background and object in turn, along the rows of the mask's own box.
Mask cvat_mask(const XmlNode& shape, ImageSize size) {
  const ImageSize own = stated_size(attribute_of(shape, "width"), attribute_of(shape, "height"));
  if (!own.known()) throw NoObject{"is a mask without pixels"};
  Image patch(own.width, own.height, 1);
  double filled = 0;
  bool is_object = false;
  for (const double run : numbers_in_attribute(shape, "rle")) {
    if (run < 0 || filled + run > static_cast<double>(patch.pixels.size()))
      throw Error("has an `rle` that does not fit its `width` and `height`");
    std::fill_n(patch.pixels.begin() + std::llround(std::floor(filled)),
                std::llround(std::floor(run)), is_object ? 1 : 0);
    filled += run;
    is_object = !is_object;
  }
  return mask_from_patch(patch, attribute_of(shape, "left"), attribute_of(shape, "top"), size);
}

bool has_no_area(const std::string& type) {
  return type == "polyline" || type == "points" || type == "skeleton" || type == "tag";
}

void read_cvat_shape(const XmlFile& file, const XmlNode& shape, ImageSize size,
                     MarkedObject& marked) {
  marked.class_name = file.class_name(shape.attribute("label").value());
  const std::string type = shape.name();
  const auto number = [&](const char* name) { return attribute_of(shape, name); };
  const double degrees = shape.attribute("rotation").empty() ? 0 : number("rotation");
  if (type == "box") {
    marked.corners = {number("xtl"), number("ytl"), number("xbr"), number("ybr")};
    marked.rotate_box(degrees);
  } else if (type == "ellipse") {
    const double x = number("cx");
    const double y = number("cy");
    marked.set_outline(rotated(ellipse_of(x, y, number("rx"), number("ry")), degrees, x, y));
  } else if (type == "polygon") {
    Polygon points = numbers_in_attribute(shape, "points");
    if (points.size() % 2 != 0) throw Error("has an odd count of numbers in `points`");
    if (points.size() < 6) throw NoObject{"is a polygon of fewer than three points"};
    marked.set_outline(std::move(points));
  } else if (type == "mask") {
    marked.object.mask = cvat_mask(shape, size);
    marked.corners = corners_of(marked.object.mask->bounds());
  } else if (has_no_area(type)) {
    throw shape_without_area(type);
  } else {
    throw Error(fmt::format("is a `{}`, which is no box, polygon, ellipse or mask", visible(type)));
  }
  if (shape.attribute("group_id").as_int() != 0) marked.group = shape.attribute("group_id").value();
  for (const XmlNode& attribute : shape.children("attribute"))
    apply_attribute(attribute.attribute("name").value(), attribute.child_value(), marked);
}

Annotation read_cvat_image(const XmlFile& file, const XmlNode& image, ImageSize upright) {
  Annotation annotation{.size = stated_size(number_in(image.attribute("width").value()),
                                            number_in(image.attribute("height").value())),
                        .clips = true};
  const ImageSize size = annotation.size.known() ? annotation.size : upright;
  for (const XmlNode& shape : image.children()) {
    if (shape.type() != pugi::node_element || shape.attribute("outside").as_bool()) continue;
    annotation.add(fmt::format("line {}: `<{}>`", file.line_of(shape), visible(shape.name())),
                   [&](MarkedObject& marked) { read_cvat_shape(file, shape, size, marked); });
  }
  return annotation;
}

// In the task's order, and then any that only objects name.
std::vector<Category> cvat_classes(const XmlFile& file) {
  std::vector<Category> classes;
  std::set<std::string> seen;
  const auto add = [&](const std::string& name) {
    if (visible(name) == name && !trimmed(name).empty() && seen.insert(name).second)
      classes.push_back({class_name_in(name)});
  };
  for (const XmlNode& owner : file.root().child("meta").children()) {
    for (const XmlNode& label : owner.child("labels").children("label")) {
      if (!has_no_area(text_in(label, "type"))) add(text_in(label, "name"));
    }
  }
  for (const XmlNode& image : file.root().children("image")) {
    for (const XmlNode& shape : image.children()) {
      if (!has_no_area(shape.name())) add(shape.attribute("label").value());
    }
  }
  return classes;
}

Listing read_cvat(const std::string& path) {
  const auto file = std::make_shared<const XmlFile>(path, "annotations", "CVAT's");
  if (const XmlNode track = file->root().child("track")) {
    throw Error(
        fmt::format("line {}: it has tracks, as \"CVAT for video\" does", file->line_of(track)),
        "export the task as \"CVAT for images\"");
  }
  Listing listing{.categories = cvat_classes(*file)};
  std::vector<XmlNode> images;
  for (const XmlNode& image : file->root().children("image")) {
    if (image.attribute("name").empty())
      throw Error(fmt::format("line {}: an `<image>` has no `name`", file->line_of(image)));
    listing.entries.push_back({image.attribute("name").value(), image.attribute("subset").value()});
    images.push_back(image);
  }
  if (listing.categories.empty() && !images.empty()) {
    throw Error("none of its labels is for boxes, polygons, ellipses or masks",
                "to classify by tags, export the task as \"ImageNet\"");
  }
  listing.annotation = [file, images = std::move(images)](Index i, ImageSize upright) {
    return read_cvat_image(*file, images[i], upright);
  };
  return listing;
}

bool is_cvat(const std::string& file) {
  return has_root_element(file, "annotations");
}

bool recognises_cvat(const std::string& path) {
  return has_file(path, ".xml", is_cvat);
}

std::vector<Part> open_cvat(const std::string& path, const ReadOptions& options) {
  return {open_listings(path, {"CVAT", ".xml", is_cvat, read_cvat}, options)};
}

}  // namespace

Format cvat_format() {
  return {"cvat", {"root"}, recognises_cvat, open_cvat, /*marks_objects*/ true};
}

}  // namespace lungo::datasets

#include "datasets/formats/voc.hpp"

#include <fmt/core.h>

#include <numbers>

#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/layouts/annotated_folder.hpp"
#include "datasets/formats/xml_file.hpp"

namespace lungo::datasets {
namespace {

// Roboflow's: x1, y1, x2 and so on.
Polygon numbered_points(const XmlNode& node) {
  Polygon polygon;
  for (const XmlNode& coordinate : node.children()) {
    const std::string name = fmt::format("{}{}", "xy"[polygon.size() % 2], polygon.size() / 2 + 1);
    if (!is_element(coordinate, name)) return {};
    polygon.push_back(require_number(coordinate.child_value(), name));
  }
  if (polygon.size() < 6 || polygon.size() % 2 != 0) polygon.clear();
  return polygon;
}

void read_voc_box(const XmlNode& box, MarkedObject& marked) {
  const auto number = [&](const char* name) { return require_number(text_in(box, name), name); };
  if (!box) throw Error("has no `<bndbox>`");
  if (is_element(box, "bndbox")) {
    marked.corners = {number("xmin"), number("ymin"), number("xmax"), number("ymax")};
    return;
  }
  const std::array turned = {number("cx"), number("cy"), number("w"), number("h"), number("angle")};
  const auto [x, y, width, height, radians] = turned;
  marked.corners = {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  marked.rotate_box(radians * 180 / std::numbers::pi);
}

void read_voc_object(const XmlFile& file, const XmlNode& object, const XmlNode& box,
                     MarkedObject& marked) {
  marked.class_name = file.class_name(text_in(object, "name"));
  read_voc_box(box, marked);
  if (Polygon polygon = numbered_points(child_of(object, "polygon")); !polygon.empty())
    marked.object.polygons = {std::move(polygon)};
  for (const XmlNode& attribute : child_of(object, "attributes").children()) {
    const std::string name = text_in(attribute, "name");
    const std::string value = text_in(attribute, "value");
    if (name == "rotation" && !marked.object.has_outline()) {  // CVAT's, in degrees.
      marked.rotate_box(require_number(value, "`rotation`"));
    } else {
      apply_attribute(name, value, marked);
    }
  }
  for (const XmlNode& parent : {object, box}) {
    for (const XmlNode& node : parent.children())
      apply_attribute(node.name(), node.child_value(), marked);
  }
}

// The fork takes each box of an object as an object.
void add_voc_object(const XmlFile& file, const XmlNode& object, Index number,
                    Annotation& annotation) {
  std::vector<XmlNode> boxes;
  for (const char* kind : {"robndbox", "bndbox"}) {
    if (!boxes.empty()) break;
    for (const XmlNode& node : object.children()) {
      if (is_element(node, kind)) boxes.push_back(node);
    }
  }
  if (boxes.empty()) boxes.emplace_back();
  for (const XmlNode& box : boxes) {
    annotation.add(fmt::format("line {}: object {}", file.line_of(object), number),
                   [&](MarkedObject& marked) { read_voc_object(file, object, box, marked); });
  }
}

bool is_voc_annotation(const std::string& file) {
  return has_root_element(file, "annotation");
}

bool recognises_voc(const std::string& path) {
  if (is_folder(path)) return has_file(path, ".xml", is_voc_annotation);
  return extension_of(path) == ".xml" && !has_root_element(path, "annotations");
}

std::vector<Part> open_voc(const std::string& path, const ReadOptions& options) {
  const FileFormat format{"VOC", ".xml", is_voc_annotation, read_voc};
  return {AnnotatedFolder(DatasetFiles(path), format, options.threads).open()};
}

}  // namespace

Annotation read_voc(const std::string& path, ImageSize /*upright*/) {
  const XmlFile file(path, "annotation", "VOC");
  const XmlNode size = child_of(file.root(), "size");
  Annotation annotation{
      .size = stated_size(number_in(text_in(size, "width")), number_in(text_in(size, "height"))),
      .image_name = text_in(file.root(), "filename")};
  Index number = 0;
  for (const XmlNode& node : file.root().children()) {
    if (is_element(node, "object")) add_voc_object(file, node, ++number, annotation);
    if (!is_element(node, "objects")) continue;
    for (const XmlNode& inner : node.children()) {
      if (is_element(inner, "object")) add_voc_object(file, inner, ++number, annotation);
    }
  }
  return annotation;
}

Format voc_format() {
  return {"voc", {}, recognises_voc, open_voc, /*marks_objects*/ true};
}

}  // namespace lungo::datasets

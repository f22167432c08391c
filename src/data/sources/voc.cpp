// Pascal VOC's XML, as labelImg, CVAT, Roboflow and MATLAB write it too.
#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/text.hpp"
#include "data/lines.hpp"
#include "data/sources/annotated_folder.hpp"
#include "data/sources/file_tree.hpp"
#include "data/sources/formats.hpp"

namespace lungo::sources {
namespace {

using Node = pugi::xml_node;

// Whatever its case and its namespace.
bool is_element(const Node& node, std::string_view wanted) {
  const std::string name = lower_case(node.name());
  return node.type() == pugi::node_element && name.substr(name.find(':') + 1) == wanted;
}

Node child(const Node& parent, std::string_view name) {
  return parent.find_child([&](const Node& node) { return is_element(node, name); });
}

// A comment may cut it in two.
std::string text_in(const Node& parent, std::string_view name) {
  std::string text;
  for (const Node& part : child(parent, name).children()) text += part.value();
  std::replace(text.begin(), text.end(), '\n', ' ');
  return std::string(without_blanks(text));
}

// UTF-8, with no control character but tabs.
bool is_plain(std::string text) {
  std::erase(text, '\t');
  return visible(text) == text;
}

class VocFile {
 public:
  explicit VocFile(const std::string& path)
      : file_(read_text_file(path, "annotation", kMaxAnnotationBytes)) {
    const pugi::xml_parse_result result =
        document_.load_buffer(file_->text.data(), file_->text.size());
    if (!result) {
      throw Error(fmt::format("line {}: it is not valid XML ({})", line_at(result.offset),
                              lower_case(result.description())));
    }
  }

  Annotation read() {
    const Node root = document_.document_element();
    if (!is_element(root, "annotation"))
      throw Error(
          fmt::format("it starts with `<{}>`, and VOC with `<annotation>`", visible(root.name())));
    if (root.next_sibling().type() == pugi::node_element)
      throw Error(fmt::format("line {}: a second document starts",
                              line_at(root.next_sibling().offset_debug())));
    const Node size = child(root, "size");
    annotation_.size =
        stated_size(number_in(text_in(size, "width")), number_in(text_in(size, "height")));
    annotation_.picture_name = text_in(root, "filename");
    for (const Node& node : root.children()) {
      if (is_element(node, "object")) add(node);
      if (!is_element(node, "objects")) continue;
      for (const Node& inner : node.children()) {
        if (is_element(inner, "object")) add(inner);
      }
    }
    return std::move(annotation_);
  }

 private:
  // Offsets come in order, so no line is counted twice.
  Index line_at(Index offset) {
    offset = std::clamp<Index>(offset, counted_bytes_, std::ssize(file_->text));
    line_ += std::count(file_->text.begin() + counted_bytes_, file_->text.begin() + offset, '\n');
    counted_bytes_ = offset;
    return line_;
  }

  void require_utf8(const std::string& name) const {
    if (is_plain(name)) return;
    for (const Line& line : filled_lines(file_->text)) {
      if (is_plain(std::string(line.text))) continue;
      throw Error(
          fmt::format("has a name that cannot be read, as the file is not valid UTF-8 (line {}); "
                      "save it as UTF-8",
                      line.number));
    }
  }

  // Roboflow's: x1, y1, x2 and so on.
  static Polygon polygon_in(const Node& node) {
    Polygon polygon;
    for (const Node& coordinate : node.children()) {
      const std::string name =
          fmt::format("{}{}", "xy"[polygon.size() % 2], polygon.size() / 2 + 1);
      if (!is_element(coordinate, name)) return {};
      polygon.push_back(require_number(coordinate.child_value(), name));
    }
    if (polygon.size() < 6 || polygon.size() % 2 != 0) polygon.clear();
    return polygon;
  }

  // The fork takes each box of an object as an object.
  void add(const Node& object) {
    const std::string place =
        fmt::format("line {}: object {}", line_at(object.offset_debug()), ++objects_);
    std::vector<Node> boxes;
    for (const Node& node : object.children()) {
      if (is_element(node, "bndbox")) boxes.push_back(node);
    }
    if (boxes.empty()) boxes.emplace_back();
    for (const Node& box : boxes) {
      annotation_.add(place, [&](MarkedObject& marked) {
        const std::string name = text_in(object, "name");
        require_utf8(name);
        marked.class_name = class_name_in(name);
        if (!box) throw Error("has no `<bndbox>`");
        int corner = 0;
        for (const char* side : {"xmin", "ymin", "xmax", "ymax"})
          marked.corners[corner++] = require_number(text_in(box, side), side);
        const std::string difficult = lower_case(text_in(object, "difficult"));
        marked.object.difficult =
            number_in(difficult).value_or(0) != 0 || difficult == "true" || difficult == "yes";
        if (Polygon polygon = polygon_in(child(object, "polygon")); !polygon.empty())
          marked.object.polygons.push_back(std::move(polygon));
        return true;
      });
    }
  }

  std::shared_ptr<const SourceFile> file_;
  pugi::xml_document document_;
  Annotation annotation_;
  Index objects_ = 0;
  Index counted_bytes_ = 0;
  Index line_ = 1;
};

bool is_voc_annotation(const std::string& file) {
  // What follows a cut in the text does not matter.
  pugi::xml_document start;
  start.load_string(head_of(file).c_str());
  return is_element(start.document_element(), "annotation");
}

bool recognises_voc(const std::string& path) {
  return is_folder(path) ? has_file(path, ".xml", is_voc_annotation) : extension_of(path) == ".xml";
}

std::unique_ptr<Source> open_voc(const SourceOptions& options) {
  return AnnotatedFolder(DatasetFiles(options.path), {"VOC", ".xml", is_voc_annotation, read_voc},
                         options)
      .open();
}

}  // namespace

Annotation read_voc(const std::string& path, PictureSize /*upright*/) {
  return VocFile(path).read();
}

SourceFormat voc_format() {
  return {"voc", {"split", "classes"}, recognises_voc, open_voc};
}

}  // namespace lungo::sources

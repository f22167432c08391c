// YOLO's text files: a class and a box or a polygon on each line, in fractions of the picture.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"
#include "data/sources/file_tree.hpp"
#include "data/sources/formats.hpp"
#include "data/sources/rows.hpp"
#include "data/sources/yolo_settings.hpp"

namespace lungo::sources {
namespace {

using Names = std::vector<std::string>;

// Rounding and careless crops leave fractions a little outside 0 to 1. Pixels are far outside.
constexpr double kLargestFraction = 2;

std::string class_of(std::string_view field, const YoloSettings& settings) {
  const int number = whole_number_in(field, "its class");
  if (settings.names.empty()) return std::to_string(number);
  if (number < std::ssize(settings.names)) return settings.names[number];
  throw Error(fmt::format("has class {}, and `{}` names only those from 0 to {}", number,
                          settings.file, settings.names.size() - 1));
}

void read_yolo_row(const std::vector<std::string_view>& fields, const YoloSettings& settings,
                   PictureSize size, MarkedObject& marked) {
  marked.class_name = class_of(fields[0], settings);
  // A sixth value is a score, or a number that follows the object through a video.
  const bool is_box =
      fields.size() == 5 || fields.size() == 6 || (settings.has_keypoints && fields.size() > 5);
  if (!is_box && (fields.size() < 7 || fields.size() % 2 == 0)) {
    throw Error(fmt::format(
        "has {}, and needs a class and then x, y, width and height, or three or more points",
        counted(std::ssize(fields), "value")));
  }
  Polygon values;
  for (std::size_t i = 1; i < (is_box ? 5 : fields.size()); ++i) {
    const double value = require_number(fields[i], "a coordinate");
    if (std::abs(value) > kLargestFraction)
      throw Error(
          fmt::format("has the coordinate {:g}, which is no fraction of the picture", value));
    values.push_back(value * (i % 2 == 1 ? size.width : size.height));
  }
  if (is_box) {
    marked.corners = {values[0] - values[2] / 2, values[1] - values[3] / 2,
                      values[0] + values[2] / 2, values[1] + values[3] / 2};
  } else {
    marked.object.polygons = {values};
    marked.corners = corners_around(marked.object.polygons);
  }
}

bool is_yolo_annotation(const std::string& file) {
  const std::string head = head_of(file);
  for (const Line& line : filled_lines(head)) {
    const std::vector<std::string_view> fields = fields_of_row(line.text);
    if (fields.empty()) continue;
    return fields.size() >= 5 &&
           std::all_of(fields.begin(), fields.begin() + 5, [](std::string_view field) {
             return field.find_first_not_of("0123456789+-.,eE") == field.npos;
           });
  }
  return false;
}

// Files without rows look like nothing, but the dataset still names its classes.
bool recognises_yolo(const std::string& path) {
  if (has_file(path, ".txt", is_yolo_annotation)) return true;
  if (!is_folder(path)) return is_yaml(path);
  const Names names = names_in(path);
  return std::any_of(
             names.begin(), names.end(),
             [](const std::string& name) { return is_names_file(name) || is_yaml(name); }) &&
         has_file(path, ".txt", [](const std::string& file) { return head_of(file).empty(); });
}

// Every number up to the highest, so that class n is always label n + 1.
Names numbered_classes(const std::set<std::string>& found) {
  Names names;
  for (const std::string& number : found) {
    while (std::ssize(names) <= std::stoi(number)) names.push_back(std::to_string(names.size()));
  }
  return names;
}

std::vector<Category> categories_of(const Names& names) {
  std::vector<Category> categories;
  for (const std::string& name : names)
    categories.push_back({name, std::to_string(categories.size())});
  make_names_distinct(categories);
  return categories;
}

std::unique_ptr<Source> open_yolo(const SourceOptions& options) {
  DatasetFiles dataset(is_yaml(options.path) ? yolo_root(options.path) : options.path);
  YoloSettings settings = find_yolo_settings(dataset, options.path);
  std::optional<ClassTable> classes;
  if (!options.classes.empty()) {
    classes = ClassTable::read(options.classes);
    if (settings.names.empty()) {
      settings.file = options.classes;
      settings.names.assign(classes->names().begin() + 1, classes->names().end());
    }
  }
  std::vector<Category> categories = categories_of(settings.names);
  for (std::size_t i = 0; i < categories.size(); ++i) settings.names[i] = categories[i].name;

  const auto read = [settings](const std::string& path, PictureSize size) {
    Annotation annotation =
        read_rows(path, [&](const std::vector<std::string_view>& fields, MarkedObject& marked) {
          read_yolo_row(fields, settings, size, marked);
        });
    annotation.clips = true;
    return annotation;
  };
  const AnnotatedFolder folder(std::move(dataset),
                               {"YOLO", ".txt", is_yolo_annotation, read, /*may_lack_file*/ true},
                               options);
  Names names = settings.names;
  if (names.empty()) {
    log_warning(
        {fmt::format("`{}` does not name its classes, so they go by their numbers", options.path),
         {},
         {},
         "list the names in a file, one on each line, and pass it as `--classes`"});
    names = numbered_classes(folder.class_names());
    categories = categories_of(names);
  }
  if (!classes) classes = ClassTable(names);
  classes->note_ids(categories);
  return folder.open(std::move(*classes), settings.splits);
}

}  // namespace

SourceFormat yolo_format() {
  return {"yolo", {"split", "classes"}, recognises_yolo, open_yolo};
}

}  // namespace lungo::sources

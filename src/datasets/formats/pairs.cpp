// The SSD fork's lists: an image and its annotation on each line.
#include <fmt/core.h>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/image_list.hpp"
#include "data/lines.hpp"
#include "datasets/annotated_source.hpp"
#include "datasets/formats/coco/coco_file.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/rows.hpp"
#include "datasets/formats/voc.hpp"

namespace lungo::datasets {
namespace {

// Either path may hold spaces, so the image's ends with its extension.
std::optional<std::pair<std::string, std::string>> pair_in(std::string_view line) {
  const std::string extension = extension_of(std::string(line));
  if (extension != ".xml" && extension != ".json" && extension != ".txt") return std::nullopt;
  constexpr std::string_view kSeparators = " \t,";
  for (std::size_t end = line.find_first_of(kSeparators); end != line.npos;
       end = line.find_first_of(kSeparators, end + 1)) {
    const std::string image(line.substr(0, end));
    if (has_image_extension(image))
      return std::pair(image, std::string(without_blanks(line.substr(end + 1))));
  }
  return std::nullopt;
}

void read_pairs_row(const std::vector<std::string_view>& fields, const ClassTable& classes,
                    MarkedObject& marked) {
  if (fields.size() != 5) {
    throw Error(fmt::format("has {}, and needs a label, xmin, ymin, xmax and ymax",
                            counted(std::ssize(fields), "value")));
  }
  const int label = whole_number_in(fields[0], "its label");
  if (label < 1 || label >= std::ssize(classes.names())) {
    throw Error(fmt::format("has label {}, and the classes go from 1 to {}", label,
                            classes.names().size() - 1));
  }
  marked.class_name = classes.names()[label];
  for (int i = 0; i < 4; ++i) marked.corners[i] = require_number(fields[i + 1], "a corner");
}

Annotation read_pairs(const std::string& path, ImageSize upright, const ClassTable& classes) {
  if (extension_of(path) == ".txt") {
    return read_rows(path, [&](const std::vector<std::string_view>& fields, MarkedObject& marked) {
      read_pairs_row(fields, classes, marked);
    });
  }
  Annotation annotation = extension_of(path) == ".xml" ? read_voc(path, upright)
                                                       : read_coco_of_one_image(path, upright);
  // The label map is the only word on what the classes are.
  for (MarkedObject& marked : annotation.objects) {
    try {
      marked.class_name = classes.names()[*classes.label_of(marked.class_name)];
    } catch (const Error& fault) {
      annotation.faults.push_back(marked.describe() + " " + fault.diagnostics().front().message);
    }
  }
  if (!annotation.faults.empty()) annotation.objects.clear();
  return annotation;
}

bool recognises_pairs(const std::string& path) {
  const std::string head = head_of(path);
  for (const Line& line : filled_lines(head)) {
    if (!line.text.starts_with("# ")) return pair_in(line.text).has_value();
  }
  return false;
}

std::vector<Part> open_pairs(const std::string& path, const ReadOptions& options) {
  if (options.classes.empty()) {
    throw Error(fmt::format("`{}` lists images and annotations, but not the classes", path),
                "pass a label map or a list of names as `--classes`");
  }
  const ClassTable classes = ClassTable::read(options.classes, /*has_background*/ true);
  const auto list = read_text_file(path, "list", kMaxAnnotationBytes);
  const char* const help = "write an image and its annotation on each line, as in `a.jpg a.xml`";
  std::vector<LabelledFile> files;
  for (const Line& line : filled_lines(list->text)) {
    if (line.text.starts_with("# ")) continue;
    const auto pair = pair_in(line.text);
    if (!pair)
      throw Error(Location{list, line.number}, fmt::format("line {} is no pair", line.number),
                  help);
    files.push_back({pair->first});
    files.push_back({pair->second});
  }
  if (files.empty()) throw Error(fmt::format("`{}` names no image", path), help);
  locate_listed(files, path, options.root);
  std::vector<AnnotatedImage> images;
  for (std::size_t i = 0; i < files.size(); i += 2)
    images.push_back({files[i].name, files[i].path, files[i + 1].path});
  const AnnotationReader read = [classes](const std::string& file, ImageSize upright) {
    return read_pairs(file, upright, classes);
  };
  return {{std::make_shared<AnnotatedFiles>(std::move(images), read),
           categories_named(classes.names_after_background())}};
}

}  // namespace

Format pairs_format() {
  return {"pairs", {"root"}, recognises_pairs, open_pairs};
}

}  // namespace lungo::datasets

// The SSD fork's lists: a picture and its annotation on each line.
#include <fmt/core.h>

#include "base/text.hpp"
#include "data/lines.hpp"
#include "data/sources/annotated_source.hpp"
#include "data/sources/coco_file.hpp"
#include "data/sources/file_tree.hpp"
#include "data/sources/formats.hpp"
#include "data/sources/rows.hpp"

namespace lungo::sources {
namespace {

// Either path may hold spaces, so the picture's ends with its extension.
std::optional<std::pair<std::string, std::string>> pair_in(std::string_view line) {
  const std::string extension = extension_of(std::string(line));
  if (extension != ".xml" && extension != ".json" && extension != ".txt") return std::nullopt;
  constexpr std::string_view kSeparators = " \t,";
  for (std::size_t end = line.find_first_of(kSeparators); end != line.npos;
       end = line.find_first_of(kSeparators, end + 1)) {
    const std::string picture(line.substr(0, end));
    if (has_picture_extension(picture))
      return std::pair(picture, std::string(without_blanks(line.substr(end + 1))));
  }
  return std::nullopt;
}

void read_pairs_row(const std::vector<std::string_view>& fields, MarkedObject& marked) {
  if (fields.size() != 5) {
    throw Error(fmt::format("has {}, and needs a label, xmin, ymin, xmax and ymax",
                            counted(std::ssize(fields), "value")));
  }
  marked.object.label = whole_number_in(fields[0], "its label");
  for (int i = 0; i < 4; ++i) marked.corners[i] = require_number(fields[i + 1], "a corner");
}

Annotation read_pairs(const std::string& path, PictureSize upright) {
  if (extension_of(path) == ".xml") return read_voc(path, upright);
  if (extension_of(path) == ".json") return read_coco_of_one_picture(path, upright);
  return read_rows(path, read_pairs_row);
}

bool recognises_pairs(const std::string& path) {
  const std::string head = head_of(path);
  for (const Line& line : filled_lines(head)) {
    if (!line.text.starts_with("# ")) return pair_in(line.text).has_value();
  }
  return false;
}

std::unique_ptr<Source> open_pairs(const SourceOptions& options) {
  if (options.classes.empty()) {
    throw Error(
        fmt::format("`{}` lists pictures and annotations, but not the classes", options.path),
        "pass a label map or a list of names as `--classes`");
  }
  ClassTable classes = ClassTable::read(options.classes);
  const auto list = read_text_file(options.path, "list", kMaxAnnotationBytes);
  const char* const help = "write a picture and its annotation on each line, as in `a.jpg a.xml`";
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
  if (files.empty()) throw Error(fmt::format("`{}` names no picture", options.path), help);
  locate_listed(files, options.path, options.root);
  std::vector<AnnotatedPicture> pictures;
  for (std::size_t i = 0; i < files.size(); i += 2)
    pictures.push_back({files[i].name, files[i].path, files[i + 1].path});
  return AnnotatedSource::of_files(std::move(pictures), std::move(classes), read_pairs);
}

}  // namespace

SourceFormat pairs_format() {
  return {"pairs", {"root", "classes"}, recognises_pairs, open_pairs};
}

}  // namespace lungo::sources

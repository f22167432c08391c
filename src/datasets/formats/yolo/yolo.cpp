// A YOLO dataset: by the paths of its `data.yaml` if it has those, or else as its files lie.
#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/yolo/yolo_paths.hpp"
#include "datasets/formats/yolo/yolo_rows.hpp"
#include "datasets/formats/yolo/yolo_splits.hpp"

namespace lungo::datasets {
namespace {

using Names = std::vector<std::string>;

// Files without rows look like nothing, but the dataset still names its classes.
bool recognises_yolo(const std::string& path) {
  if (has_file(path, ".txt", is_yolo_annotation)) return true;
  if (!is_folder(path)) return is_yaml(path);
  if (!data_yaml_in(path).empty()) return !looks_like_class_folders(path);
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

// It also makes the names distinct, where they are.
std::vector<Category> numbered_categories(Names& names) {
  std::vector<Category> categories;
  for (const std::string& name : names) {
    const std::string number = std::to_string(categories.size());
    categories.push_back({name.empty() ? "unused_" + number : name, number});
  }
  make_names_distinct(categories);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) names[i] = categories[i].name;
  }
  return categories;
}

// A file whose paths all lead nowhere says nothing of the images that lie beside it. Those can be
// converted as a whole, but never divided, since the file meant other splits.
bool may_pass_over_entries(const std::string& path, const ReadOptions& options, const Part& tried) {
  const auto leads_nowhere = [](const Split& split) {
    return split.fault->diagnostics()[0].message.ends_with("does not exist");
  };
  return !is_yaml(path) && options.split.empty() &&
         std::ranges::all_of(tried.splits, leads_nowhere);
}

// A file further down speaks only for its own folder.
void require_no_dataset_beside(const DatasetFiles& dataset, const std::string& yaml,
                               const Part& part) {
  if (lies_in(dataset.root, parent_folder(yaml))) return;
  std::set<std::string> claimed;
  for (const AnnotatedImage& image : dynamic_cast<const AnnotatedFiles&>(*part.source).images()) {
    if (!image.annotation.empty()) claimed.insert(full_path(parent_folder(image.annotation)));
  }
  for (const std::string& name : dataset.files) {
    const std::string file = dataset.root + "/" + name;
    if (extension_of(name) != ".txt" || lies_in(file, parent_folder(yaml)) ||
        claimed.contains(full_path(parent_folder(file))) || !is_yolo_annotation(file))
      continue;
    throw Error(fmt::format("`{}` has labels that `{}` does not name, such as `{}`", dataset.path,
                            yaml, visible(file)),
                "name that file as the source, or each dataset as a source to join them");
  }
}

std::vector<Part> open_yolo(const std::string& path, const ReadOptions& options) {
  std::optional<DatasetFiles> dataset;
  YoloSettings settings =
      is_yaml(path) ? read_data_yaml(path) : find_yolo_settings(dataset.emplace(path));
  if (settings.names.empty() && !options.classes.empty()) {
    settings.file = options.classes;
    settings.names = ClassTable::read(options.classes, true).names_after_background();
  }
  std::vector<Category> classes = numbered_categories(settings.names);
  const AnnotationReader read = yolo_reader(settings, options.sixth_value);

  std::vector<Diagnostic> warnings;
  if (!settings.entries.empty()) {
    Part part = open_yaml_splits(settings, read);
    part.classes = classes;
    if (part.source && dataset) require_no_dataset_beside(*dataset, settings.file, part);
    if (part.source) return {part};
    if (!may_pass_over_entries(path, options, part)) throw Error(*part.splits[0].fault);
    warnings.push_back(part.splits[0].fault->diagnostics()[0]);
    warnings.back().message += fmt::format(", nor does another split; taking all of `{}`", path);
  }
  std::vector<std::string> notes;
  if (!dataset) dataset.emplace(YoloPaths(settings, notes).dataset_folder());
  const AnnotatedFolder folder(std::move(*dataset),
                               {"YOLO", ".txt", is_yolo_annotation, read, /*may_lack_file*/ true},
                               options.threads);
  if (classes.empty()) {
    warnings.push_back(
        {fmt::format("`{}` does not name its classes, so they go by their numbers", path),
         {},
         {},
         "list the names in a file, one on each line, and pass it as `--classes`"});
    Names numbers = numbered_classes(folder.class_names());
    classes = numbered_categories(numbers);
  }
  Part part = folder.open(std::move(classes));
  part.warnings.insert(part.warnings.begin(), warnings.begin(), warnings.end());
  return {part};
}

}  // namespace

Format yolo_format() {
  return {"yolo", {"sixth_value"}, recognises_yolo, open_yolo, /*marks_objects*/ true};
}

}  // namespace lungo::datasets

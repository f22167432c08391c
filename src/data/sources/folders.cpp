// A tree with one folder of pictures for each class, perhaps under one folder for each split.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "data/database_writer.hpp"
#include "data/lines.hpp"
#include "data/sources/file_tree.hpp"
#include "data/sources/formats.hpp"
#include "data/sources/input_file.hpp"

namespace lungo::sources {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;

const Names kTrainingSplits = {"train", "training"};
const Names kOtherSplits = {"test", "testing", "val", "valid", "validation"};

bool is_one_of(const std::string& name, const Names& lower_case_names) {
  return std::count(lower_case_names.begin(), lower_case_names.end(), lower_case(name)) > 0;
}

bool is_split_name(const std::string& name) {
  return is_one_of(name, kTrainingSplits) || is_one_of(name, kOtherSplits);
}

bool is_picture(const fs::path& file) {
  return has_picture_extension(file) ||
         picture_format(first_bytes(file, 12)) != PictureFormat::kUnknown;
}

Names folders_in(const fs::path& folder) {
  Names names = names_in(folder);
  std::erase_if(names, [&](const std::string& name) {
    return !is_folder(folder / name) || is_database(folder / name);
  });
  return names;
}

// A class may be called "train" or "test", but it holds no folders.
Names splits_in(const fs::path& folder) {
  Names names = folders_in(folder);
  const bool only_splits = std::all_of(names.begin(), names.end(), is_split_name);
  std::erase_if(names, [&](const std::string& name) {
    return !is_split_name(name) || (!only_splits && folders_in(folder / name).empty());
  });
  return names;
}

fs::path folder_of_split(const SourceOptions& options) {
  const Names names = options.split.empty() ? splits_in(options.path) : folders_in(options.path);
  if (options.split.empty()) {
    // `--format=folders` says that these are classes, whatever their names.
    if (names.empty() || !options.format.empty()) return options.path;
    throw Error(fmt::format("`{}` is a whole dataset, and no split is named", options.path),
                fmt::format("pass `--split` as {}; if they are classes, pass `--format=folders`",
                            quoted_list(names)));
  }
  if (std::count(names.begin(), names.end(), options.split) == 0) {
    throw Error(fmt::format("`{}` has no folder for split `{}`", options.path, options.split),
                suggest(options.split, names, "name one of its folders, or leave `--split` out"));
  }
  return fs::path(options.path) / options.split;
}

struct Classes {
  Names names;
  std::string origin;
};

// Every split takes its labels from the training split, so that a class it lacks shifts none.
Classes classes_for(const fs::path& folder, const SourceOptions& options) {
  if (!options.classes.empty()) {
    const fs::path file = is_folder(options.classes) ? fs::path(options.classes) / kClassNamesFile
                                                     : fs::path(options.classes);
    return {read_class_names(file), file};
  }
  const fs::path whole = fs::absolute(folder / "").lexically_normal().parent_path();
  if (!options.split.empty() || is_one_of(whole.filename(), kOtherSplits)) {
    for (const std::string& name : folders_in(whole.parent_path())) {
      const fs::path training = whole.parent_path() / name;
      if (is_one_of(name, kTrainingSplits)) return {folders_in(training), training};
    }
  }
  return {folders_in(folder), folder};
}

std::map<std::string_view, int> labels_by_name(const Classes& classes) {
  std::map<std::string_view, int> labels;
  for (const std::string& name : classes.names) {
    const bool fits_a_line =
        !without_blanks(name).empty() && name.find_first_of("\r\n") == std::string::npos;
    if (!fits_a_line ||
        !labels.emplace(without_blanks(name), static_cast<int>(labels.size())).second) {
      throw Error(fmt::format("class `{}` in `{}` {}", visible(name), classes.origin,
                              fits_a_line ? "is there twice" : "has no name that fits on a line"),
                  "give each class a name of its own");
    }
  }
  return labels;
}

std::vector<LabelledFile> find_pictures(const fs::path& folder, const Classes& classes) {
  const std::map<std::string_view, int> labels = labels_by_name(classes);
  std::vector<LabelledFile> pictures;
  Names left_out;
  Names empty;
  Names unknown;
  for (const std::string& name : folders_in(folder)) {
    const auto label = labels.find(without_blanks(name));
    const std::size_t before = pictures.size();
    for (const std::string& file : files_below(folder / name)) {
      const fs::path path = folder / name / file;
      if (is_picture(path)) {
        pictures.push_back(
            {fs::path(name) / file, path, label == labels.end() ? -1 : label->second});
      } else {
        left_out.push_back(path);
      }
    }
    if (pictures.size() == before) {
      empty.push_back(folder / name);
    } else if (label == labels.end()) {
      unknown.push_back(visible(name));
    }
  }
  if (!unknown.empty()) {
    throw Error(
        fmt::format("`{}` has pictures of {}, but `{}` has no such class", folder.string(),
                    quoted_list(unknown, "and"), classes.origin),
        suggest(unknown.front(), classes.names,
                "list every class in a file, one on each line, and pass it as `--classes`"));
  }
  if (pictures.empty()) {
    throw Error(fmt::format("`{}` has no folder with pictures in it", folder.string()),
                "put the pictures in one folder for each class");
  }
  Names loose;
  for (const std::string& name : names_in(folder)) {
    if (!is_folder(folder / name) && is_picture(folder / name)) loose.push_back(folder / name);
  }
  warn_of(loose, "picture", "left out for being in no class's folder");
  warn_of(left_out, "file", "left out for not being a picture");
  warn_of(empty, "folder", "without pictures");
  return pictures;
}

class ClassFolders final : public PictureFiles {
 public:
  ClassFolders(const fs::path& folder, const Classes& classes)
      : PictureFiles(find_pictures(folder, classes)), class_names_(classes.names) {}

  std::vector<std::string> class_names() const override { return class_names_; }
  bool is_sorted_by_class() const override { return true; }

 private:
  Names class_names_;
};

bool recognises_folders(const std::string& path) {
  return is_folder(path) && !folders_in(path).empty();
}

std::unique_ptr<Source> open_folders(const SourceOptions& options) {
  const fs::path folder = folder_of_split(options);
  return std::make_unique<ClassFolders>(folder, classes_for(folder, options));
}

}  // namespace

std::vector<std::string> class_folder_splits(const std::string& path) {
  return splits_in(path);
}

SourceFormat folders_format() {
  return {"folders", {"split", "classes"}, recognises_folders, open_folders};
}

}  // namespace lungo::sources

// A tree with one folder of images for each class, perhaps under one folder for each split.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "data/file_tree.hpp"
#include "data/image_files.hpp"
#include "data/input_file.hpp"
#include "data/lines.hpp"
#include "datasets/formats/formats.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

bool is_image_file(const fs::path& file) {
  return has_image_extension(file) || image_format(first_bytes(file, 12)) != ImageFormat::kUnknown;
}

bool holds_only_databases(const fs::path& folder) {
  const Names names = names_in(folder);
  return !names.empty() && std::ranges::all_of(names, [&](const std::string& name) {
    return is_database(folder / name);
  });
}

Names folders_in(const fs::path& folder) {
  Names names;
  for (const FolderEntry& entry : entries_in(folder)) {
    if (entry.is_folder && !is_database(folder / entry.name) &&
        !holds_only_databases(folder / entry.name))
      names.push_back(entry.name);
  }
  return names;
}

// A class may be called "train" or "test", but it holds no folders. The training split is first.
Names splits_in(const fs::path& folder, const ReadOptions& options) {
  const Names all = folders_in(folder);
  // "seg_train" is a split too, though not "train_station" among other classes.
  const bool all_have_the_word = std::ranges::none_of(
      all, [](const std::string& name) { return split_word_in(name).empty(); });
  Names splits = all;
  std::erase_if(splits, [&](const std::string& name) {
    return (split_kind(name) == SplitKind::kNone && !all_have_the_word) ||
           folders_in(folder / name).empty();
  });
  // A lone `train` with folders in it is a class too, if it has images of its own as well.
  if (splits.size() == 1 && all.size() > 1 &&
      std::ranges::any_of(names_in(folder / splits[0]), has_image_extension))
    splits.clear();
  for (const std::string& name : all) {
    if (options.asks_for(name) && split_kind(name) == SplitKind::kNone &&
        std::ranges::count(splits, name) == 0 && !folders_in(folder / name).empty())
      splits.push_back(name);
  }
  std::ranges::stable_sort(splits, {}, [](const std::string& name) {
    return !is_for_training(split_kind_in_path(name));
  });
  return splits;
}

std::string class_of_folder(const std::string& name, const fs::path& parent) {
  if (without_blanks(name).empty() || name.find_first_of("\r\n") != name.npos) {
    throw Error(fmt::format("class `{}` in `{}` has no name that fits on a line", visible(name),
                            parent.string()),
                "rename its folder");
  }
  const std::string plain(without_blanks(name));
  return visible(plain) == plain ? composed(plain) : plain;
}

class ClassFolders {
 public:
  // Every split takes its labels from the training split, so that a class it lacks shifts none.
  void number_as(const fs::path& folder) {
    for (const std::string& name : folders_in(folder)) {
      const std::string own = class_of_folder(name, folder);
      if (labels_.emplace(own, labels_.size()).second) part_.classes.push_back({own});
    }
    origin_ = folder;
  }

  Indices add_images(const fs::path& folder) {
    const Index first = std::ssize(images_);
    for (const std::string& name : folders_in(folder)) {
      const std::size_t before = images_.size();
      for (const std::string& file : files_below(folder / name)) {
        const fs::path path = folder / name / file;
        if (is_image_file(path)) {
          images_.push_back({fs::path(name) / file, path, label_of(name, folder)});
        } else {
          others_.push_back(path);
        }
      }
      if (images_.size() == before) empty_.push_back(folder / name);
    }
    for (const FolderEntry& entry : entries_in(folder)) {
      if (!entry.is_folder && is_image_file(folder / entry.name))
        loose_.push_back(folder / entry.name);
    }
    Indices added = all_indices(std::ssize(images_) - first);
    for (Index& i : added) i += first;
    return added;
  }

  // As in `cat/train` and `cat/test`.
  std::vector<Split> splits_within_classes() const {
    std::map<SplitKind, Indices> by_kind;
    for (Index i = 0; i < std::ssize(images_); ++i) {
      const Names parts = parts_of_path(images_[i].name);
      if (parts.size() > 2) by_kind[split_kind(parts[1])].push_back(i);
    }
    by_kind.erase(SplitKind::kNone);
    std::vector<Split> splits;
    for (auto& [kind, images] : by_kind) splits.push_back({usual_name(kind), std::move(images)});
    return splits.size() > 1 ? splits : std::vector<Split>{};
  }

  Part finish(std::vector<Split> splits, const std::string& path) {
    if (images_.empty()) {
      throw Error(fmt::format("`{}` has no folder with images in it", path),
                  "put the images in one folder for each class");
    }
    part_.warn_of(loose_, "image", "left out for being in no class's folder");
    part_.warn_of(others_, "file", "left out for not being an image");
    part_.warn_of(empty_, "folder", "without images");
    part_.source = std::make_shared<ImageFiles>(std::move(images_));
    part_.is_sorted_by_class = true;
    part_.needs_split = splits.size() > 1;
    part_.splits = std::move(splits);
    return std::move(part_);
  }

 private:
  // A class that training lacks comes last.
  int label_of(const std::string& folder_name, const fs::path& parent) {
    const std::string name = class_of_folder(folder_name, parent);
    const auto [entry, is_new] = labels_.emplace(name, labels_.size());
    if (is_new) {
      Names known;
      for (const Category& category : part_.classes) known.push_back(category.name);
      part_.untrained.emplace(
          name, Error(fmt::format("`{}` has images of `{}`, but `{}` has no such class",
                                  parent.string(), visible(name), origin_),
                      suggest(name, known,
                              "leave it out with `--drop`, or list every class in a file and pass "
                              "that as `--classes`")));
      part_.classes.push_back({name});
    }
    return entry->second;
  }

  Part part_;
  std::map<std::string, int> labels_;
  std::string origin_;
  std::vector<LabelledFile> images_;
  Names others_;
  Names empty_;
  Names loose_;
};

// For `set/test` by itself, that is `set/train`.
fs::path training_folder_for(const fs::path& folder) {
  const fs::path whole = full_path(folder);
  if (!is_held_out(split_kind(whole.filename()))) return folder;
  for (const std::string& name : folders_in(whole.parent_path())) {
    if (split_kind(name) == SplitKind::kTrain) return whole.parent_path() / name;
  }
  return folder;
}

// `images` and `labels` are no classes: their annotations are of a kind that no reader knows.
void require_classes_in(const fs::path& folder) {
  const Names names = folders_in(folder);
  const auto is_no_class = [](const std::string& name) {
    return is_sort_folder(name) || !is_photo(name + "/any.jpg") || !split_word_in(name).empty();
  };
  if (names.empty() || !std::ranges::all_of(names, is_no_class)) return;
  throw Error(fmt::format("`{}` has only {}, and no annotations of a known format", folder.string(),
                          quoted_list(names, "and")),
              "name the format with `--format` to hear what is wrong with them; if these folders "
              "are classes, pass `--format=folders`");
}

// Beside `bus` and `car`, a `train` with folders in it may be a class.
void require_no_classes_beside(const fs::path& folder, const std::string& split) {
  Names others = folders_in(folder);
  std::erase_if(others, [&](const std::string& name) {
    return split_kind(name) != SplitKind::kNone ||
           std::ranges::none_of(files_below(folder / name), has_image_extension);
  });
  if (others.size() < 2) return;
  throw Error(fmt::format("`{}` in `{}` may be a split, or a class like `{}`", split,
                          folder.string(), visible(others[0])),
              fmt::format("for the split, name `{}` as the dataset; for a class, rename the folder",
                          (folder / split).string()));
}

// An archive often unpacks into a folder of its own, which would be the only class.
void require_no_wrapper(const fs::path& folder) {
  const Names names = folders_in(folder);
  if (names.size() != 1 || folders_in(folder / names[0]).size() < 2 ||
      std::ranges::any_of(names_in(folder / names[0]), has_image_extension))
    return;
  throw Error(fmt::format("`{}` has only the folder `{}`, which would be its one class",
                          folder.string(), visible(names[0])),
              fmt::format("name `{}` as the dataset, or pass `--format=folders` if it is a class",
                          visible((folder / names[0]).string())));
}

bool recognises_folders(const std::string& path) {
  return is_folder(path) && !folders_in(path).empty();
}

std::vector<Part> open_folders(const std::string& path, const ReadOptions& options) {
  const fs::path folder = path;
  // With no split asked for, `--format=folders` says that these are classes, whatever their names.
  const bool are_classes = !options.format.empty() && options.split.empty();
  const Names names = are_classes ? Names{} : splits_in(folder, options);
  if (options.format.empty()) require_classes_in(names.empty() ? folder : folder / names[0]);
  if (options.format.empty() && options.classes.empty() && names.empty())
    require_no_wrapper(folder);

  if (names.size() == 1 && split_kind(names[0]) != SplitKind::kNone)
    require_no_classes_beside(folder, names[0]);

  ClassFolders tree;
  tree.number_as(names.empty() ? training_folder_for(folder) : folder / names[0]);
  if (names.empty()) tree.add_images(folder);
  std::vector<Split> splits = are_classes ? std::vector<Split>{} : tree.splits_within_classes();
  for (const std::string& name : names) {
    const bool is_plain = split_kind(name) != SplitKind::kNone || options.asks_for(name);
    splits.push_back({is_plain ? name : split_word_in(name), tree.add_images(folder / name)});
  }
  Part part = tree.finish(std::move(splits), path);
  Names left_out = names.empty() ? Names{} : folders_in(folder);
  std::erase_if(left_out, [&](const std::string& name) { return std::ranges::count(names, name); });
  part.warn_of(left_out, "folder", "left out for being no split with a folder for each class");
  return {part};
}

}  // namespace

bool looks_like_class_folders(const std::string& path) {
  const Names splits = splits_in(path, {});
  const fs::path folder = splits.empty() ? fs::path(path) : fs::path(path) / splits[0];
  const Names names = folders_in(folder);
  const auto is_class = [&](const std::string& name) {
    return std::ranges::any_of(names_in(folder / name), has_image_extension);
  };
  const auto is_no_class = [](const std::string& name) {
    return is_sort_folder(name) || split_kind(name) != SplitKind::kNone;
  };
  return std::ranges::none_of(names, is_no_class) && std::ranges::count_if(names, is_class) > 1;
}

Format folders_format() {
  return {"folders", {}, recognises_folders, open_folders};
}

}  // namespace lungo::datasets

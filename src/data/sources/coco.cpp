// COCO's JSON: one file, or a folder with one for each split.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/sources/annotated_source.hpp"
#include "data/sources/coco_file.hpp"
#include "data/sources/file_tree.hpp"
#include "data/sources/formats.hpp"
#include "data/sources/splits.hpp"

namespace lungo::sources {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

struct SplitFile {
  std::string path;
  std::string split;
};

bool has_key(const std::string& head, const Names& keys) {
  return std::any_of(keys.begin(), keys.end(), [&](const std::string& key) {
    return head.find(fmt::format("\"{}\"", key)) != head.npos;
  });
}

bool is_labelme(const std::string& head) {
  return has_key(head, {"shapes", "imageData"}) && !has_key(head, {"images", "categories"});
}

// Any of the lists may come first, and fill the start of the file.
bool is_coco(const std::string& file) {
  const std::string head = head_of(file);
  const auto has_both = [&](const char* list, const Names& fields) {
    return has_key(head, {list}) && has_key(head, fields);
  };
  return head.find('{') < head.find('[') &&
         (has_both("images", {"file_name"}) ||
          has_both("annotations", {"category_id", "segmentation"}) ||
          has_both("categories", {"supercategory", "id"}));
}

std::string split_of(const fs::path& file) {
  if (std::string word = split_word_in(file.stem()); !word.empty()) return word;
  for (const fs::path& folder : file.parent_path()) {
    if (split_kind(folder) != SplitKind::kNone) return folder;
  }
  return file.stem();
}

// Those for training come first.
std::vector<SplitFile> files_in(const std::string& folder) {
  Names names = files_below(folder, 2);
  std::erase_if(names, [&](const std::string& name) {
    return extension_of(name) != ".json" || !is_coco(fs::path(folder) / name);
  });
  // COCO's own folder has captions and keypoints of the same pictures.
  std::erase_if(names, [](const std::string& name) {
    const Names others = {"captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_"};
    return std::any_of(others.begin(), others.end(), [&](const std::string& start) {
      return fs::path(name).filename().string().starts_with(start);
    });
  });
  if (names.empty())
    throw Error(fmt::format("`{}` has no COCO file", folder), "name the JSON file itself");
  std::vector<SplitFile> files;
  for (const std::string& name : names) files.push_back({fs::path(folder) / name, split_of(name)});
  std::stable_sort(files.begin(), files.end(), [](const SplitFile& a, const SplitFile& b) {
    return split_kind(a.split) < split_kind(b.split);
  });
  return files;
}

// Takes out of `files` those that are no split of the dataset, and returns the splits to convert.
// There are none if the one file that is left is the whole dataset.
Names choose(std::vector<SplitFile>& files, const SourceOptions& options) {
  const auto is_split = [&](const SplitFile& file) {
    return split_kind(file.split) != SplitKind::kNone || file.split == options.split;
  };
  if (std::any_of(files.begin(), files.end(), is_split))
    std::erase_if(files, std::not_fn(is_split));
  Names own;
  for (const SplitFile& file : files) {
    const auto twin = std::find(own.begin(), own.end(), file.split);
    if (twin != own.end() || (!own.empty() && !is_split(file))) {
      throw Error(fmt::format("`{}` has the COCO files `{}` and `{}`", options.path,
                              files[twin == own.end() ? 0 : twin - own.begin()].path, file.path),
                  "name the one to convert");
    }
    own.push_back(file.split);
  }
  if (!is_split(files.front())) return {};
  if (!options.split.empty()) return choose_splits(own, options);
  warn_of_taking_all(own, options);
  if (own.size() > 1 && split_kind(own.front()) == SplitKind::kTrain)
    std::erase_if(own,
                  [](const std::string& name) { return split_kind(name) == SplitKind::kTrainVal; });
  return own;
}

// One folder for the whole file, so that it never draws from two places.
struct PictureFolder {
  std::string locate(const std::string& file_name) const {
    const fs::path name = with_slashes(file_name);
    return path / (by_last_part ? name.filename() : name);
  }

  fs::path path;
  bool by_last_part = false;  // The folders in `file_name` are those of another machine.
};

std::vector<fs::path> likely_folders(const std::string& json) {
  const std::string split = split_of(full_path(json));
  const fs::path beside = parent_folder(json);
  std::vector<fs::path> folders;
  for (const fs::path& base : {beside, (beside / "..").lexically_normal()}) {
    for (const fs::path& below :
         {fs::path(split) / "images", fs::path("images") / split, fs::path(split)})
      folders.push_back(base / below);
    for (const char* below : {"", "images", "images/default", "JPEGImages", "data", "imgs"})
      folders.push_back(base / below);
  }
  for (const FolderEntry& entry : entries_in(beside)) {
    if (entry.is_folder && entry.name != "masks") folders.push_back(beside / entry.name);
  }
  return folders;
}

PictureFolder find_picture_folder(const CocoFile& file, const std::string& root) {
  constexpr std::size_t kSample = 32;
  const std::vector<CocoFile::Image>& images = file.images();
  if (!root.empty()) require_path(root, "root folder");
  const std::vector<fs::path> folders =
      root.empty() ? likely_folders(file.path()) : std::vector<fs::path>{root};
  PictureFolder best;
  Index most = 0;
  for (const bool by_last_part : {false, true}) {
    for (const fs::path& path : folders) {
      const PictureFolder folder{path, by_last_part};
      Index found = 0;
      std::error_code ignored;
      for (std::size_t i = 0; i < images.size(); i += images.size() / kSample + 1)
        found += fs::exists(folder.locate(images[i].file_name), ignored) ? 1 : 0;
      if (found > most) best = folder;
      most = std::max(most, found);
    }
  }
  if (most > 0) return best;
  throw Error(fmt::format("cannot find the pictures of `{}`, such as `{}`", file.path(),
                          visible(images.front().file_name)),
              "pass `--root` as the folder that `file_name` starts from");
}

bool recognises_coco(const std::string& path) {
  if (!is_folder(path)) return extension_of(path) == ".json" && !is_labelme(head_of(path));
  return has_file(path, ".json", is_coco);
}

std::unique_ptr<Source> open_coco(const SourceOptions& options) {
  std::vector<SplitFile> files = {{options.path}};
  Names chosen;
  if (is_folder(options.path)) {
    files = files_in(options.path);
    chosen = choose(files, options);
  }

  std::vector<AnnotatedPicture> pictures;
  std::vector<std::pair<std::shared_ptr<const CocoFile>, Index>> places;
  Names class_names;
  std::vector<Category> categories;
  for (const SplitFile& split : files) {
    const bool wanted = chosen.empty() || std::count(chosen.begin(), chosen.end(), split.split) > 0;
    if (!wanted && !options.classes.empty()) continue;
    // Every split's file counts, since one may lack classes or number them otherwise.
    const auto file = std::make_shared<const CocoFile>(split.path);
    for (const Category& category : file->categories()) class_names.push_back(category.name);
    if (!wanted) continue;
    categories.insert(categories.end(), file->categories().begin(), file->categories().end());
    warn_of(file->strays(), "annotation",
            fmt::format("in `{}` left out for an `image_id` that `images` lacks", split.path));

    const PictureFolder folder = find_picture_folder(*file, options.root);
    Names names;
    for (const CocoFile::Image& image : file->images()) names.push_back(image.file_name);
    for (const Index i : seeded_split(names, chosen.empty() ? options : SourceOptions{})) {
      pictures.push_back({names[i], folder.locate(names[i]), split.path, file->images()[i].id});
      places.emplace_back(file, i);
    }
  }
  ClassTable classes =
      options.classes.empty() ? ClassTable(class_names) : ClassTable::read(options.classes);
  classes.note_ids(categories);
  return std::make_unique<AnnotatedSource>(
      std::move(pictures), std::move(classes),
      [places = std::move(places)](Index i, PictureSize upright) {
        return places[i].first->annotation(places[i].second, upright);
      });
}

}  // namespace

SourceFormat coco_format() {
  return {"coco", {"split", "classes", "root"}, recognises_coco, open_coco};
}

}  // namespace lungo::sources

#include "datasets/formats/layouts/own_splits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <unordered_map>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using SplitLists = std::map<std::string, std::vector<std::string>>;

bool is_image_set(const fs::path& file) {
  const std::string folder = lower_case(file.parent_path());
  return folder.ends_with("imagesets") || folder.ends_with("imagesets/main");
}

// VOC has a list for each class too, such as `cat_train.txt`.
bool is_list_of_one_class(const fs::path& file, const std::set<std::string>& lists) {
  const std::string name = file.filename();
  const std::size_t last = name.rfind('_');
  return last != name.npos && lists.contains(file.parent_path() / name.substr(last + 1));
}

SplitLists find_lists(const std::vector<std::string>& files,
                      const std::vector<AnnotatedImage>& images) {
  std::set<std::string> lists;
  for (const std::string& file : files) {
    if (extension_of(file) != ".txt") continue;
    const bool is_near_top = std::count(file.begin(), file.end(), '/') <= 1;
    if (is_image_set(file) ||
        (is_near_top && split_kind(fs::path(file).stem()) != SplitKind::kNone))
      lists.insert(file);
  }
  // The labels of `test1.jpg` are no list.
  std::set<std::string> keys;
  for (const AnnotatedImage& image : images) keys.insert(pairing_key(image.name));
  const bool has_image_sets = std::any_of(lists.begin(), lists.end(), is_image_set);
  SplitLists splits;
  for (const std::string& list : lists) {
    if (is_image_set(list) == has_image_sets && !keys.contains(pairing_key(list)) &&
        !is_list_of_one_class(list, lists)) {
      splits[fs::path(list).stem()].push_back(list);
    }
  }
  // CVAT calls a whole dataset `default`.
  if (splits.size() == 1 && split_kind(splits.begin()->first) == SplitKind::kNone) return {};
  return splits;
}

// Each image's first folder that `name_of` takes for a split.
std::map<std::string, Indices> by_folder(const std::vector<AnnotatedImage>& images,
                                         std::string (*name_of)(const std::string& folder)) {
  std::map<std::string, Indices> splits;
  std::set<std::string> labelled;
  for (Index i = 0; i < std::ssize(images); ++i) {
    for (const fs::path& folder : fs::path(images[i].name).parent_path()) {
      const std::string name = name_of(folder);
      if (name.empty()) continue;
      splits[name].push_back(i);
      if (!images[i].annotation.empty()) labelled.insert(name);
      break;
    }
  }
  std::erase_if(splits, [&](const auto& split) { return !labelled.contains(split.first); });
  return splits;
}

// A name such as "drone-train" counts only beside one such as "drone-val".
std::map<std::string, Indices> find_folders(const std::vector<AnnotatedImage>& images) {
  auto plain = by_folder(images, [](const std::string& folder) {
    return split_kind(folder) == SplitKind::kNone ? "" : folder;
  });
  auto by_word = by_folder(images, split_word_in);
  const auto has = [&](bool (*test)(SplitKind)) {
    return std::ranges::any_of(by_word,
                               [&](const auto& one) { return test(split_kind(one.first)); });
  };
  return plain.size() < 2 && has(is_for_training) && has(is_held_out) ? by_word : plain;
}

// A line gives the end of an image's path, as a bare name does, or has all of that path at its own
// end, as a path from another machine does.
class ListedImages {
 public:
  explicit ListedImages(const std::vector<AnnotatedImage>& images) : images_(images) {
    for (Index i = 0; i < std::ssize(images); ++i) {
      const std::vector<std::string> ends = ends_of(pairing_key(images[i].name));
      by_key_[ends[0]].push_back(i);
      for (std::size_t e = 1; e < ends.size(); ++e) by_end_[ends[e]].push_back(i);
    }
  }

  // Two are enough to tell that a line is ambiguous.
  Indices find(std::string line, const fs::path& list) const {
    line = with_slashes(line);
    const std::string extension = extension_of(line);
    if (!has_image_extension(line) && extension != ".xml" && extension != ".json") line += ".jpg";
    const std::string key = pairing_key(fs::path(line).lexically_normal().relative_path());

    const std::size_t sets = lower_case(list).rfind("imagesets/");
    const fs::path tree =
        sets == key.npos ? list.parent_path().string() : list.string().substr(0, sets);
    std::vector<std::string> keys = {pairing_key(tree / (key + ".jpg")),
                                     pairing_key(tree / list.stem() / (key + ".jpg"))};
    for (const std::string& end : ends_of(key)) {
      keys.push_back(end);
      if (by_end_.contains(key)) break;  // All of the line fits better than a part of it.
    }
    for (const std::string& one : keys) {
      if (by_key_.contains(one)) return labelled_first(by_key_.at(one));
    }
    return by_end_.contains(key) ? labelled_first(by_end_.at(key)) : Indices{};
  }

 private:
  // "a/b/c", "b/c" and "c".
  static std::vector<std::string> ends_of(const std::string& key) {
    std::vector<std::string> ends = {key};
    for (std::size_t at = key.find('/'); at != key.npos; at = key.find('/', at + 1))
      ends.push_back(key.substr(at + 1));
    return ends;
  }

  Indices labelled_first(const Indices& found) const {
    constexpr std::size_t kMostLookedAt = 16;
    if (found.size() > kMostLookedAt) return {found[0], found[1]};
    Indices labelled = found;
    std::erase_if(labelled, [&](Index i) { return images_[i].annotation.empty(); });
    return labelled.empty() ? found : labelled;
  }

  const std::vector<AnnotatedImage>& images_;
  std::unordered_map<std::string, Indices> by_key_;
  std::unordered_map<std::string, Indices> by_end_;
};

void add_list(const std::string& root, const std::string& list, const ListedImages& listed,
              OwnSplit& split) {
  const auto file = read_text_file(fs::path(root) / list, "list of images", kMaxAnnotationBytes);
  std::set<Index> taken(split.images.begin(), split.images.end());
  for (const Line& line : filled_lines(file->text)) {
    if (line.text.starts_with("# ")) continue;
    const Indices found = listed.find(std::string(line.text), list);
    if (found.size() != 1) {
      split.lost.push_back(
          {.annotation = file->path,
           .fault = fmt::format(
               "line {} names `{}`, and {}", line.number, visible(line.text),
               found.empty() ? "there is no such image" : "several images have that name")});
    } else if (taken.insert(found[0]).second) {
      split.images.push_back(found[0]);
    }
  }
}

}  // namespace

std::vector<OwnSplit> find_own_splits(const std::string& root,
                                      const std::vector<std::string>& files,
                                      const std::vector<AnnotatedImage>& images) {
  std::vector<OwnSplit> splits;
  std::set<SplitKind> listed_kinds;
  std::set<Index> listed_images;
  if (const SplitLists lists = find_lists(files, images); !lists.empty()) {
    const ListedImages listed(images);
    for (const auto& [name, paths] : lists) {
      OwnSplit& split = splits.emplace_back(OwnSplit{name, true});
      for (const std::string& list : paths) add_list(root, list, listed, split);
      listed_kinds.insert(split_kind(name));
      listed_images.insert(split.images.begin(), split.images.end());
    }
  }
  for (auto& [name, members] : find_folders(images)) {
    std::erase_if(members, [&](Index i) { return listed_images.contains(i); });
    if (!listed_kinds.contains(split_kind(name)) && !members.empty())
      splits.push_back({name, false, members});
  }
  return splits;
}

}  // namespace lungo::datasets

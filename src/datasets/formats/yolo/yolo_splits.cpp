#include "datasets/formats/yolo/yolo_splits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/formats/yolo/yolo_paths.hpp"
#include "datasets/formats/yolo/yolo_rows.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;

// Ultralytics' place, with `labels` for the last `images`; Darknet's; and beside the image.
std::vector<fs::path> label_places(const fs::path& image) {
  std::vector<fs::path> places;
  for (const std::string& path : {"/" + image.string(), "/" + full_path(image)}) {
    for (const std::string_view folder : {"/images/", "/JPEGImages/", "/Images/"}) {
      if (const std::size_t at = path.rfind(folder); at != path.npos)
        places.emplace_back(std::string(path).replace(at, folder.size(), "/labels/").substr(1));
    }
    if (!places.empty()) break;
  }
  places.push_back(image);
  // Some tools keep the image's ending, which would make it a background.
  const std::string with_ending = places[0].string() + ".txt";
  for (fs::path& place : places) place.replace_extension(".txt");
  places.emplace_back(with_ending);
  return places;
}

class YamlSplits {
 public:
  YamlSplits(const YoloSettings& settings, Part& part)
      : settings_(settings), part_(part), paths_(settings, part.notes) {}

  void add_split(const std::string& name) {
    const std::size_t before = images_.size();
    Split split{name};
    try {
      std::set<Index> taken;
      std::vector<std::string> bare;
      for (const YoloSettings::Entry& entry : settings_.entries) {
        if (entry.split != name) continue;
        const std::vector<fs::path> images = images_of(entry);
        bool has_labels = false;
        for (const fs::path& image : images) {
          const Index i = add_image(image);
          if (taken.insert(i).second) split.images.push_back(i);
          has_labels |= !images_[i].annotation.empty();
        }
        if (!has_labels) bare.insert(bare.end(), images.begin(), images.end());
      }
      if (split.images.empty()) return;
      require_labels(split);
      part_.warn_of(bare, "image", "taken for backgrounds, from an entry without any label file");
    } catch (const Error& fault) {
      split = {name, {}, fault};
      images_.resize(before);
      std::erase_if(places_,
                    [&](const auto& place) { return place.second >= std::ssize(images_); });
    }
    part_.splits.push_back(std::move(split));
  }

  // Ultralytics needs a `val`, so people give it the images of another split.
  void drop_repeated_validation() {
    const auto val = std::ranges::find(part_.splits, "val", &Split::name);
    if (val == part_.splits.end() || val->fault) return;
    for (const Split& other : part_.splits) {
      if (other.name == "val" || other.images.size() != val->images.size() ||
          shared_by(other, *val).size() != val->images.size())
        continue;
      const bool is_undivided = other.name == "train" && part_.splits.size() == 2;
      part_.notes.push_back(fmt::format("`val` in `{}` only repeats `{}`{}",
                                        visible(settings_.file), other.name,
                                        is_undivided ? ", so it has no splits" : ""));
      part_.splits.erase(is_undivided ? part_.splits.begin() : val, val + 1);
      return;
    }
  }

  // A folder takes in those below it, and the images that a list picks from it.
  void keep_held_out_from_training() {
    if (part_.splits.empty() || part_.splits[0].name != "train") return;
    for (std::size_t s = 1; s < part_.splits.size(); ++s) {
      Split* wider = part_.splits.data();
      Split* narrower = &part_.splits[s];
      if (shared_by(*wider, *narrower).size() == wider->images.size()) std::swap(wider, narrower);
      const std::set<Index> shared = shared_by(*wider, *narrower);
      if (shared.empty() || shared.size() == wider->images.size()) continue;
      std::erase_if(wider->images, [&](Index i) { return shared.contains(i); });
      std::vector<std::string> files;
      for (const Index i : shared) files.push_back(images_[i].image);
      part_.warn_of(
          files, "image",
          fmt::format("left out of `{}` for being in `{}` too", wider->name, narrower->name));
    }
  }

  void warn_of_labels_without_images() {
    std::set<fs::path> folders;
    std::set<fs::path> claimed;
    for (const AnnotatedImage& image : images_) {
      if (image.annotation.empty()) continue;
      claimed.insert(image.annotation);
      if (!listed_.contains(image.image)) folders.insert(fs::path(image.annotation).parent_path());
    }
    std::vector<std::string> orphans;
    for (const fs::path& folder : folders) {
      for (const std::string& name : names_in(folder.empty() ? "." : folder)) {
        if (extension_of(name) == ".txt" && !claimed.contains(folder / name) &&
            is_yolo_annotation(folder / name))
          orphans.push_back(folder / name);
      }
    }
    part_.warn_of(orphans, "label file", "left out for having no image");
  }

  // They are named from the nearest folder that holds the dataset's folder and all of them.
  std::vector<AnnotatedImage> named_images() {
    fs::path root = full_path(paths_.dataset_folder());
    for (const auto& [path, i] : places_) {
      while (!lies_in(path, root)) root = root.parent_path();
    }
    for (const auto& [path, i] : places_) images_[i].name = fs::path(path).lexically_relative(root);
    return std::move(images_);
  }

 private:
  static std::set<Index> shared_by(const Split& a, const Split& b) {
    const std::set<Index> of_a(a.images.begin(), a.images.end());
    std::set<Index> shared;
    for (const Index i : b.images) {
      if (of_a.contains(i)) shared.insert(i);
    }
    return shared;
  }

  std::vector<fs::path> images_of(const YoloSettings::Entry& entry) {
    const fs::path place = paths_.place_of(entry);
    std::vector<fs::path> images;
    if (is_folder(place)) {
      for (const std::string& file : files_below(place)) {
        if (is_photo(file)) images.push_back((place / file).lexically_normal());
      }
    } else {
      images = has_image_extension(place) ? std::vector{place} : paths_.images_in_list(place);
      listed_.insert(images.begin(), images.end());
    }
    if (!images.empty()) return images;
    throw Error(
        entry.place,
        fmt::format("`{}`, of split `{}`, has no images", visible(place.string()), entry.split),
        "name a folder of images or a list of them, or remove the entry");
  }

  Index add_image(const fs::path& image) {
    const auto [place, is_new] = places_.emplace(full_path(image), images_.size());
    if (!is_new) return place->second;
    const std::vector<fs::path> labels = label_places(image);
    const auto found = std::ranges::find_if(labels, is_present);
    images_.push_back({.image = image, .annotation = found == labels.end() ? "" : *found});
    return place->second;
  }

  // An image without a file is a background, but a split of only those has lost its labels.
  void require_labels(const Split& split) const {
    const auto is_bare = [&](Index i) { return images_[i].annotation.empty(); };
    if (!std::ranges::all_of(split.images, is_bare)) return;
    Diagnostic fault{
        fmt::format("no image of `{}` in `{}` has a label file", split.name,
                    visible(settings_.file)),
        {},
        {},
        fmt::format("put the labels in a folder called `labels`, where the images have `images`; "
                    "if there are none, remove `{}` from the file",
                    split.name)};
    for (const fs::path& place : label_places(images_[split.images[0]].image))
      fault.notes.push_back(fmt::format("tried `{}`", visible(place.string())));
    throw Error({fault});
  }

  const YoloSettings& settings_;
  Part& part_;
  YoloPaths paths_;
  std::vector<AnnotatedImage> images_;
  std::map<std::string, Index> places_;  // By the full path.
  std::set<fs::path> listed_;
};

}  // namespace

Part open_yaml_splits(const YoloSettings& settings, const AnnotationReader& read) {
  Part part;
  YamlSplits splits(settings, part);
  for (const char* name : {"train", "val", "test"}) splits.add_split(name);
  splits.drop_repeated_validation();
  splits.keep_held_out_from_training();
  splits.warn_of_labels_without_images();
  if (std::vector<AnnotatedImage> images = splits.named_images(); !images.empty())
    part.source = std::make_shared<AnnotatedFiles>(std::move(images), read);
  return part;
}

}  // namespace lungo::datasets

#include "datasets/formats/layouts/pairing.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>
#include <unordered_map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Indices = std::vector<Index>;

std::string stated_name(const AnnotationFile& annotation) {
  return fs::path(with_slashes(annotation.image_name)).filename();
}

// What a user calls the image: "a" for "a.jpg", and for its annotation "a.xml" or "a.jpg.xml".
fs::path without_extensions(fs::path path) {
  path.replace_extension();
  return has_image_extension(path) ? path.replace_extension() : path;
}

SplitKind kind_of(const fs::path& file) {
  return split_kind_in_path(file.parent_path());
}

class Pairing {
 public:
  Pairing(const std::string& root, const std::vector<std::string>& images)
      : root_(root), images_(images), owners_(images.size()) {
    for (Index i = 0; i < std::ssize(images); ++i) {
      by_key_[pairing_key(images[i])].push_back(i);
      by_stem_[without_extensions(images[i]).filename()].push_back(i);
    }
  }

  Indices of_same_key(const AnnotationFile& annotation) const {
    return narrowed(in(by_key_, pairing_key(annotation.path)), annotation);
  }

  // An image that has an annotation of its own is never another's, nor is one of another split.
  Indices elsewhere(const AnnotationFile& annotation) const {
    for (const std::string& name : {annotation.path, stated_name(annotation)}) {
      Indices found = in(by_stem_, without_extensions(name).filename());
      std::erase_if(found, [&](Index i) {
        return !owners_[i].empty() ||
               are_other_splits(kind_of(annotation.path), kind_of(images_[i]));
      });
      if (!found.empty()) return narrowed(found, annotation);
    }
    return {};
  }

  // Nothing for a mere copy of an annotation that has its image already.
  std::optional<AnnotatedImage> pair(const AnnotationFile& annotation, const Indices& found) {
    AnnotatedImage paired{.name = annotation.path, .annotation = root_ / annotation.path};
    if (found.size() > 1) {
      paired.fault = fmt::format("it may be for `{}` or for `{}`", visible(images_[found[0]]),
                                 visible(images_[found[1]]));
    } else if (found.empty()) {
      const std::string name = stated_name(annotation);
      if (annotation.holds_image) {
        if (!name.empty())
          paired.name = fs::path(annotation.path).replace_extension(fs::path(name).extension());
      } else {
        paired.fault = !annotation.fault.empty() ? annotation.fault
                       : name.empty()
                           ? "no image has its name"
                           : fmt::format("no image has its name, or the name `{}` that it gives",
                                         visible(name));
      }
    } else if (const std::string& owner = owners_[found[0]]; !owner.empty()) {
      if (read_file(owner, "annotation", kMaxAnnotationBytes) ==
          read_file(paired.annotation, "annotation", kMaxAnnotationBytes)) {
        return std::nullopt;
      }
      paired.fault = fmt::format("`{}` is for the same image, and differs", visible(owner));
    } else {
      paired.name = images_[found[0]];
      paired.image = root_ / paired.name;
      owners_[found[0]] = paired.annotation;
    }
    return paired;
  }

  void add_bare_images(std::vector<AnnotatedImage>& all) const {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (owners_[i].empty()) all.push_back({images_[i], root_ / images_[i]});
    }
  }

 private:
  using Lookup = std::unordered_map<std::string, Indices>;

  static Indices in(const Lookup& lookup, const std::string& key) {
    const auto found = lookup.find(key);
    return found == lookup.end() ? Indices{} : found->second;
  }

  // Of `a.jpg` and `a.png`, the one that the annotation names, or is named after.
  Indices narrowed(const Indices& found, const AnnotationFile& annotation) const {
    if (found.size() < 2) return found;
    const fs::path own = fs::path(annotation.path).stem();
    for (const std::string& name : {stated_name(annotation), own.string(), std::string()}) {
      Indices named = found;
      std::erase_if(named, [&](Index i) {
        const fs::path image = images_[i];
        return name.empty() ? image.stem() != own : image.filename() != name;
      });
      if (!named.empty()) return named;
    }
    return found;
  }

  fs::path root_;
  const std::vector<std::string>& images_;
  std::vector<std::string> owners_;  // The annotation of each image.
  Lookup by_key_;
  Lookup by_stem_;
};

}  // namespace

bool is_sort_folder(const std::string& name) {
  static const std::set<std::string> sorts = {
      "images", "image",  "imgs",  "img",         "jpegimages", "pngimages", "pictures",
      "photos", "labels", "label", "annotations", "annotation", "annots",    "anns",
      "ann",    "xml",    "xmls",  "json",        "jsons",      "txt"};
  return sorts.contains(lower_case(name));
}

bool is_photo(const std::string& file) {
  const std::vector<std::string> parts = parts_of_path(lower_case(file));
  return has_image_extension(file) &&
         std::none_of(parts.begin(), parts.end() - 1, [](const std::string& folder) {
           return folder == "masks" || folder.starts_with("segmentationclass") ||
                  folder.starts_with("segmentationobject") || folder.ends_with("visualization");
         });
}

std::string pairing_key(const std::string& path) {
  const fs::path bare = without_extensions(path);
  fs::path key;
  for (const fs::path& folder : bare.parent_path()) {
    if (!is_sort_folder(folder)) key /= folder;
  }
  return key / bare.filename();
}

std::vector<AnnotatedImage> pair_up(const std::string& root,
                                    const std::vector<AnnotationFile>& annotations,
                                    const std::vector<std::string>& images) {
  Pairing pairing(root, images);
  std::vector<std::optional<AnnotatedImage>> paired(annotations.size());
  Indices unsettled;
  for (Index i = 0; i < std::ssize(annotations); ++i) {
    const Indices found = pairing.of_same_key(annotations[i]);
    if (found.empty() && !annotations[i].holds_image) {
      unsettled.push_back(i);
    } else {
      paired[i] = pairing.pair(annotations[i], found);
    }
  }
  for (const Index i : unsettled)
    paired[i] = pairing.pair(annotations[i], pairing.elsewhere(annotations[i]));

  std::vector<AnnotatedImage> all;
  for (std::optional<AnnotatedImage>& one : paired) {
    if (one) all.push_back(std::move(*one));
  }
  pairing.add_bare_images(all);
  return all;
}

}  // namespace lungo::datasets

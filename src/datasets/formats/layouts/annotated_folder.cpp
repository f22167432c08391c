#include "datasets/formats/layouts/annotated_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/in_order.hpp"
#include "data/lines.hpp"
#include "datasets/formats/layouts/own_splits.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// Faults are told later, and only those of the split that is converted.
std::vector<AnnotationFile> glance_at(const fs::path& root, const Names& files,
                                      const FileFormat& format, int threads,
                                      std::set<std::string>& class_names) {
  std::vector<AnnotationFile> annotations;
  Progress progress("Reading", "annotations", std::ssize(files));
  for_each_in_order(
      std::ssize(files), threads,
      [&](Index i) {
        std::pair<AnnotationFile, Names> seen{{files[i]}, {}};
        try {
          const Annotation annotation = format.read(root / files[i], {});
          seen.first.image_name = annotation.image_name;
          seen.first.holds_image = !annotation.image_base64.empty();
          for (const MarkedObject& object : annotation.objects)
            seen.second.push_back(object.class_name);
        } catch (const Error& fault) {
          seen.first.fault = fault.diagnostics().front().message;
        }
        return seen;
      },
      [&](Index i, std::pair<AnnotationFile, Names> seen) {
        annotations.push_back(std::move(seen.first));
        class_names.insert(seen.second.begin(), seen.second.end());
        progress.update(i + 1);
      });
  return annotations;
}

}  // namespace

DatasetFiles::DatasetFiles(const std::string& source)
    : path(source),
      root(is_folder(path) ? path : parent_folder(path)),
      is_one_file(!is_folder(path)) {
  files = is_one_file ? files_below(root, 0) : files_below(root);
  if (!is_one_file) return;
  std::erase_if(files, [&](const std::string& file) {
    return file != fs::path(path).filename() && !has_image_extension(file);
  });
}

AnnotatedFolder::AnnotatedFolder(DatasetFiles dataset, FileFormat format, int threads)
    : dataset_(std::move(dataset)), format_(std::move(format)), threads_(threads) {
  scan();
  if (split_kind(fs::path(full_path(dataset_.root)).filename()) != SplitKind::kNone)
    scan_other_splits();
}

void AnnotatedFolder::scan() {
  const fs::path root = dataset_.root;
  Names photos;
  std::set<std::string> stems;
  for (const std::string& file : dataset_.files) {
    if (!is_photo(file)) continue;
    photos.push_back(file);
    stems.insert(fs::path(pairing_key(file)).filename());
  }
  // A damaged annotation may look like none, but it still has its image's name.
  Names files = dataset_.files;
  std::erase_if(files, [&](const std::string& file) {
    return extension_of(file) != format_.extension ||
           !(dataset_.is_one_file || stems.contains(fs::path(pairing_key(file)).filename()) ||
             format_.is_annotation(root / file));
  });
  if (files.empty()) {
    throw Error(fmt::format("`{}` has no {} annotations", dataset_.path, format_.name),
                fmt::format("name the folder that holds the images and their `{}` files",
                            format_.extension));
  }
  const std::vector<AnnotationFile> annotations =
      glance_at(root, files, format_, threads_, class_names_);
  if (photos.empty() && std::ranges::none_of(annotations, &AnnotationFile::holds_image) &&
      annotations.front().fault.empty()) {
    throw Error(fmt::format("`{}` has {} annotations, but no images", dataset_.path, format_.name),
                "name the folder that holds both");
  }
  images_ = pair_up(root, annotations, photos);
  if (dataset_.is_one_file) images_.resize(1);
}

// `set/train` and `set/test` get the same labels, though each is named by itself.
void AnnotatedFolder::scan_other_splits() {
  const fs::path own = full_path(dataset_.root);
  for (const FolderEntry& entry : entries_in(own.parent_path())) {
    if (!entry.is_folder || entry.name == own.filename() ||
        split_kind(entry.name) == SplitKind::kNone)
      continue;
    const fs::path folder = own.parent_path() / entry.name;
    Names files = files_below(folder);
    std::erase_if(files,
                  [&](const std::string& file) { return extension_of(file) != format_.extension; });
    glance_at(folder, files, format_, threads_, class_names_);
  }
}

Part AnnotatedFolder::open() const {
  return open(categories_named({class_names_.begin(), class_names_.end()}));
}

Part AnnotatedFolder::open(std::vector<Category> classes) const {
  Part part{.classes = std::move(classes)};
  std::set<fs::path> labelled_folders;
  for (const AnnotatedImage& image : images_) {
    if (!image.annotation.empty()) labelled_folders.insert(fs::path(image.name).parent_path());
  }
  std::vector<AnnotatedImage> kept;
  std::map<Index, Index> places;
  for (Index i = 0; i < std::ssize(images_); ++i) {
    const AnnotatedImage& image = images_[i];
    if (image.annotation.empty() &&
        !(format_.may_lack_file && labelled_folders.contains(fs::path(image.name).parent_path())))
      continue;
    places[i] = std::ssize(kept);
    kept.push_back(image);
  }
  const Index usable = std::ssize(kept);
  for (const OwnSplit& own : find_own_splits(dataset_.root, dataset_.files, images_)) {
    Split& split = part.splits.emplace_back(Split{own.name});
    for (const Index i : own.images) {
      if (own.is_listed && places.emplace(i, kept.size()).second) {
        kept.push_back(images_[i]);
        if (!format_.may_lack_file)
          kept.back().fault = fmt::format("it is listed, but has no `{}` file", format_.extension);
      }
      if (places.contains(i)) split.images.push_back(places[i]);
    }
    for (const AnnotatedImage& line : own.lost) {
      split.images.push_back(std::ssize(kept));
      kept.push_back(line);
    }
  }
  part.only_listed = std::ssize(kept) - usable;

  Names left_out;
  for (Index i = 0; i < std::ssize(images_); ++i) {
    if (!places.contains(i)) left_out.push_back(images_[i].image);
  }
  part.warn_of(left_out, "image", "left out for having no annotation",
               fmt::format("to keep one as a background, give it a `{}` file without objects",
                           format_.extension));
  part.source = std::make_shared<AnnotatedFiles>(std::move(kept), format_.read);
  return part;
}

}  // namespace lungo::datasets

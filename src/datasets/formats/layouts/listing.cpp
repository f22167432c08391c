#include "datasets/formats/layouts/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.hpp"
#include "data/faults.hpp"
#include "data/file_tree.hpp"
#include "datasets/formats/layouts/image_folder.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

struct SplitFile {
  std::string path;
  std::string split;  // Empty if it is the whole dataset.
};

std::string split_of_file(const fs::path& file) {
  if (std::string word = split_word_in(file.stem()); !word.empty()) return word;
  for (const fs::path& folder : file.parent_path()) {
    if (split_kind(folder) != SplitKind::kNone) return folder;
  }
  return {};
}

// Those for training come first, and a `trainval` last, since it repeats others.
std::vector<SplitFile> listings_in(const std::string& folder, const ListingFormat& format,
                                   const ReadOptions& options, Part& part) {
  std::vector<SplitFile> files;
  for (const std::string& name : files_below(folder)) {
    const fs::path path = fs::path(folder) / name;
    if (extension_of(name) != format.extension || !format.is_listing(path)) continue;
    files.push_back(
        {path, options.asks_for(path.stem()) ? path.stem().string() : split_of_file(name)});
  }
  if (files.empty())
    throw Error(fmt::format("`{}` has no {} file", folder, format.name), "name the file itself");
  if (!std::ranges::all_of(files, &std::string::empty, &SplitFile::split)) {
    Names others;
    std::erase_if(files, [&](const SplitFile& file) {
      if (file.split.empty()) others.push_back(file.path);
      return file.split.empty();
    });
    part.warn_of(others, format.name + " file", "left out for being of no split",
                 "if it has other images, name it as a further source");
  }
  std::map<std::string, std::string> seen;
  for (const SplitFile& file : files) {
    if (const auto [first, is_new] = seen.emplace(file.split, file.path); !is_new) {
      throw Error(fmt::format("`{}` has the {} files `{}` and `{}`", folder, format.name,
                              first->second, file.path),
                  "name the one to convert, or each as a source to join them");
    }
  }
  std::ranges::stable_sort(files, {}, [](const SplitFile& file) {
    return std::pair(split_kind(file.split) == SplitKind::kTrainVal, split_kind(file.split));
  });
  return files;
}

class Listings {
 public:
  Listings(const ListingFormat& format, const ReadOptions& options, Part& part)
      : format_(format), options_(options), part_(part) {}

  void add(const SplitFile& file) {
    std::shared_ptr<const Listing> listing;
    try {
      listing = std::make_shared<const Listing>(read(file.path));
    } catch (const Error& fault) {
      // The others decide the labels.
      if (!is_held_out(split_kind(file.split))) throw;
      split_named(file.split).fault = fault;
      return;
    }
    std::ranges::copy(listing->categories, std::back_inserter(part_.classes));
    std::ranges::copy(listing->warnings, std::back_inserter(part_.warnings));
    std::map<std::string, Indices> subsets;
    for (Index i = 0; i < std::ssize(listing->entries); ++i)
      subsets[listing->entries[i].subset].push_back(i);
    const bool divides_itself =
        file.split.empty() && std::ranges::any_of(subsets, [](const auto& subset) {
          return split_kind(subset.first) != SplitKind::kNone;
        });
    for (const auto& [subset, entries] : subsets) {
      const std::string name = divides_itself ? (subset.empty() ? "default" : subset) : file.split;
      Split whole;
      Split& split = name.empty() ? whole : split_named(name);
      split.categories = listing->categories;
      try {
        add_images(file.path, listing, subset, entries, split);
      } catch (const Error& fault) {
        if (name.empty()) throw;
        split.fault = fault;
      }
    }
  }

  void finish() {
    if (images_.empty()) throw Error(*part_.splits.front().fault);
    for (const auto& [split, file] : borrowers_) require_own_images(split_named(split), file);
    if (format_.sorts_classes) std::ranges::sort(part_.classes, {}, &Category::name);
    const AnnotatedFiles::Reader read = [places = std::move(places_)](Index i, ImageSize size) {
      return places[i].first->annotation(places[i].second, size);
    };
    part_.source = std::make_shared<AnnotatedFiles>(std::move(images_), read);
  }

 private:
  Listing read(const std::string& file) const {
    try {
      Listing listing = format_.read(file);
      if (listing.entries.empty()) throw Error("it describes no image");
      return listing;
    } catch (const Error& fault) {
      throw Error({cannot_use(fmt::format("{} file `{}`", format_.name, file), fault,
                              "mend it, or export it again")});
    }
  }

  // Splits may share a folder, but where each has a `1.jpg`, that of another is the wrong image.
  void require_own_images(Split& split, const std::string& file) const {
    std::set<std::string> claimed;
    for (const Split& other : part_.splits) {
      if (!are_other_splits(split_kind(split.name), split_kind(other.name))) continue;
      for (const Index i : other.images) claimed.insert(images_[i].image);
    }
    const auto is_claimed = [&](Index i) { return claimed.contains(images_[i].image); };
    if (2 * std::ranges::count_if(split.images, is_claimed) <= std::ssize(split.images)) return;
    split.fault = Error(
        fmt::format("cannot find the images of `{}`, since those such as `{}` are another split's",
                    file, visible(images_[split.images[0]].image)),
        "pass `--root` as the folder that their paths start from");
  }

  Split& split_named(const std::string& name) {
    const auto found = std::ranges::find(part_.splits, name, &Split::name);
    return found != part_.splits.end() ? *found : part_.splits.emplace_back(Split{name});
  }

  void add_images(const std::string& file, const std::shared_ptr<const Listing>& listing,
                  const std::string& subset, const Indices& entries, Split& split) {
    Names names;
    for (const Index i : entries) names.push_back(listing->entries[i].name);
    const std::string hint = !subset.empty() ? subset : split_of_file(full_path(file));
    const auto [paths, own_names, is_of_other_split] =
        locate_images(names, file, hint, options_.root, part_.notes);
    if (is_of_other_split && !split.name.empty()) borrowers_[split.name] = file;
    const SplitKind kind = split_kind(split.name);
    for (std::size_t n = 0; n < names.size(); ++n) {
      Index place = std::ssize(images_);
      if (kind == SplitKind::kTrain || kind == SplitKind::kVal) halves_.emplace(paths[n], place);
      if (kind == SplitKind::kTrainVal && halves_.contains(paths[n])) place = halves_[paths[n]];
      split.images.push_back(place);
      if (place < std::ssize(images_)) continue;
      images_.push_back({own_names[n], paths[n], file});
      places_.emplace_back(listing, entries[n]);
    }
  }

  const ListingFormat& format_;
  const ReadOptions& options_;
  Part& part_;
  std::vector<AnnotatedImage> images_;
  std::vector<std::pair<std::shared_ptr<const Listing>, Index>> places_;
  std::map<std::string, Index> halves_;  // The images of `train` and `val`, by their paths.
  std::map<std::string, std::string>
      borrowers_;  // By split, the files whose images lie in another's folder.
};

}  // namespace

Part open_listings(const std::string& path, const ListingFormat& format,
                   const ReadOptions& options) {
  Part part;
  Listings listings(format, options, part);
  // Every split's file counts, since one may lack classes or number them otherwise.
  for (const SplitFile& file :
       is_folder(path) ? listings_in(path, format, options, part) : std::vector<SplitFile>{{path}})
    listings.add(file);
  listings.finish();
  return part;
}

}  // namespace lungo::datasets

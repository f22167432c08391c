#include "datasets/formats/layouts/image_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/image_files.hpp"
#include "datasets/formats/layouts/pairing.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// Folders that are as likely as one another.
struct Tier {
  std::vector<fs::path> folders;
  bool is_of_other_split = false;
};

Names subfolders_of(const fs::path& folder) {
  Names names;
  if (!is_folder(folder)) return names;
  try {
    for (const FolderEntry& entry : entries_in(folder)) {
      if (entry.is_folder && is_photo(entry.name + "/any.jpg")) names.push_back(entry.name);
    }
  } catch (const Error&) {
    return {};  // The folder above a dataset need not be readable.
  }
  return names;
}

// Below `base`: the split's own name, then another name for that split, then the usual folders.
void add_tiers_below(const fs::path& base, const std::string& split, std::vector<Tier>& tiers) {
  Tier named;
  Tier alike;
  for (const fs::path& parent : {base, base / "images"}) {
    for (const std::string& name : subfolders_of(parent)) {
      const bool is_alike =
          split_kind(split) != SplitKind::kNone && split_kind_in_path(name) == split_kind(split);
      if (name != split && !is_alike) continue;
      for (const fs::path& folder : {parent / name / "images", parent / name})
        (name == split ? named : alike).folders.push_back(folder);
    }
  }
  Tier usual;
  for (const char* below : {"", "images", "images/default", "JPEGImages", "data", "imgs"})
    usual.folders.push_back(base / below);
  tiers.insert(tiers.end(), {named, alike, usual});
}

std::vector<Tier> likely_folders(const std::string& listing, const std::string& split,
                                 const std::string& root) {
  const auto is_other = [&](const std::string& name) {
    return are_other_splits(split_kind_in_path(name), split_kind(split));
  };
  std::vector<Tier> tiers;
  // One `--root` may be given for the sake of another split.
  if (!root.empty() && !is_other(fs::path(full_path(root)).filename())) {
    tiers.push_back({{root}});
    add_tiers_below(root, split, tiers);
    return tiers;
  }
  const fs::path beside = parent_folder(listing);
  const fs::path above = (beside / "..").lexically_normal();
  add_tiers_below(beside, split, tiers);
  add_tiers_below(above, split, tiers);
  // Unless the file is in a folder of annotations, one above is no likelier than any beside it.
  const bool is_set_apart = is_sort_folder(fs::path(full_path(beside)).filename());
  Tier rest;
  if (!is_set_apart) std::swap(rest, tiers.back());
  Tier of_others{.is_of_other_split = true};
  if (!root.empty()) tiers.push_back({{root}});
  std::vector<fs::path> parents = {beside, beside / "images"};
  if (is_set_apart) parents.insert(parents.end(), {above, above / "images"});
  for (const fs::path& parent : parents) {
    for (const std::string& name : subfolders_of(parent))
      (is_other(name) ? of_others : rest).folders.push_back(parent / name);
  }
  tiers.insert(tiers.end(), {rest, of_others});
  return tiers;
}

// Tools leave a name's ending out, and Label Studio puts eight digits before that of an upload.
class FileFinder {
 public:
  std::optional<std::string> find(const fs::path& path) {
    if (is_present(path) && !is_folder(path)) return path;
    const std::string name = path.filename();
    if (name.find_first_not_of("0123456789abcdef") == 8 && name[8] == '-' &&
        is_present(path.parent_path() / name.substr(9)))
      return path.parent_path() / name.substr(9);
    if (has_image_extension(name) || !is_folder(path.parent_path())) return std::nullopt;
    const auto [stems, is_new] = by_folder_.try_emplace(path.parent_path());
    for (const std::string& file : is_new ? names_in(path.parent_path()) : Names{}) {
      if (has_image_extension(file)) stems->second.emplace(fs::path(file).stem(), file);
    }
    if (stems->second.count(name) != 1) return std::nullopt;
    return path.parent_path() / stems->second.find(name)->second;
  }

 private:
  std::map<fs::path, std::multimap<std::string, std::string>> by_folder_;
};

struct Fit {
  fs::path folder;
  std::size_t cut = 0;
  Index found = 0;
  std::string first_file;
  bool is_of_other_split = false;
};

class FolderSearch {
 public:
  FolderSearch(const Names& names, const std::string& listing) : names_(names), listing_(listing) {
    constexpr std::size_t kSample = 32;
    for (std::size_t i = 0; i < names.size(); i += names.size() / kSample + 1)
      sample_.push_back(names[i]);
  }

  // The first that has most of the images, or else the one that has the most.
  Fit best_of(const std::vector<Tier>& tiers) {
    Fit best;
    for (std::size_t cut = 0; is_worth_trying(cut); ++cut) {
      for (const Tier& tier : tiers) {
        if (cut > 0 && tier.is_of_other_split) continue;
        const Fit fit = best_in(tier, cut);
        if (2 * fit.found > std::ssize(sample_)) return fit;
        if (fit.found > best.found) best = fit;
      }
    }
    return best;
  }

  Names paths_under(const Fit& fit) {
    Names paths;
    std::map<std::string, std::string> owners;
    for (const std::string& name : names_) {
      const fs::path path = fit.folder / without_first_folders(name, fit.cut);
      paths.push_back(finder_.find(path).value_or(path));
      const std::string& owner = owners.emplace(paths.back(), name).first->second;
      if (without_first_folders(owner, 0) == without_first_folders(name, 0)) continue;
      throw Error(fmt::format("`{}` and `{}` of `{}` would both be `{}`", visible(owner),
                              visible(name), listing_, visible(paths.back())),
                  "give the images the paths that the file has for them");
    }
    return paths;
  }

 private:
  bool is_worth_trying(std::size_t cut) const {
    return cut == 0 || std::ranges::any_of(sample_, [&](const std::string& name) {
             return without_first_folders(name, cut) != without_first_folders(name, cut - 1);
           });
  }

  Fit best_in(const Tier& tier, std::size_t cut) {
    std::vector<Fit> fits;
    for (const fs::path& folder : tier.folders) {
      Fit& fit = fits.emplace_back(
          Fit{.folder = folder, .cut = cut, .is_of_other_split = tier.is_of_other_split});
      for (const std::string& name : is_folder(folder) ? sample_ : Names{}) {
        const auto file = finder_.find(folder / without_first_folders(name, cut));
        if (file && fit.found++ == 0) fit.first_file = *file;
      }
    }
    std::ranges::stable_sort(fits, std::greater(), &Fit::found);
    if (fits.size() > 1 && fits[1].found > 0 && fits[1].found == fits[0].found &&
        read_image_file(fits[0].first_file) != read_image_file(fits[1].first_file)) {
      throw Error(fmt::format("the images of `{}` may be those in `{}` or those in `{}`", listing_,
                              visible(fits[0].folder.string()), visible(fits[1].folder.string())),
                  "pass `--root` as the right one");
    }
    return fits.empty() ? Fit{} : fits[0];
  }

  const Names& names_;
  const std::string& listing_;
  Names sample_;
  FileFinder finder_;
};

}  // namespace

std::string without_first_folders(const std::string& path, std::size_t count) {
  std::string rest = with_slashes(path);
  for (; count > 0; --count) {
    rest.erase(0, rest.find_first_not_of('/'));
    rest.erase(0, rest.find('/') + 1);
  }
  return rest;
}

LocatedImages locate_images(const Names& names, const std::string& listing,
                            const std::string& split, const std::string& root, Names& notes) {
  if (!root.empty()) require_path(root, "root folder");
  FolderSearch search(names, listing);
  const Fit fit = search.best_of(likely_folders(listing, split, root));
  if (fit.found == 0) {
    throw Error(fmt::format("cannot find the images of `{}`, such as `{}`", listing,
                            visible(names.front())),
                "pass `--root` as the folder that their paths start from");
  }
  LocatedImages located{search.paths_under(fit), names, fit.is_of_other_split};
  if (fit.cut > 0 || fit.is_of_other_split) {
    notes.push_back(fmt::format("`{}` names `{}`, which does not exist; taking `{}`, and so on",
                                visible(listing), visible(names[0]), visible(located.paths[0])));
  }
  for (std::string& name : located.names) {
    if (fit.cut > 0) name = without_first_folders(name, fit.cut);
  }
  return located;
}

}  // namespace lungo::datasets

#include "data/file_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "data/input_file.hpp"
#include "data/lines.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
         name == "desktop.ini" || name == "@eaDir" || name == "__pycache__" ||
         name.ends_with(kDrawnSuffix);
}

bool is_wanted_folder(const fs::path& folder) {
  return folder.filename() != "lost+found" && !is_database(folder);
}

struct Walk {
  void enter(const fs::path& relative, int depth) {
    const std::string real = fs::weakly_canonical(root / relative) / "";
    const auto lies_in_it = [&](const std::string& open) { return open.starts_with(real); };
    if (std::any_of(open_folders.begin(), open_folders.end(), lies_in_it)) return;
    open_folders.push_back(real);
    for (const FolderEntry& entry : entries_in(root / relative)) {
      if (!entry.is_folder) {
        files.push_back(relative / entry.name);
      } else if (depth > 0 && is_wanted_folder(root / relative / entry.name)) {
        enter(relative / entry.name, depth - 1);
      }
    }
    open_folders.pop_back();
  }

  fs::path root;
  std::vector<std::string> open_folders;
  std::vector<std::string> files;
};

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_present(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::vector<FolderEntry> entries_in(const std::string& folder) {
  std::vector<FolderEntry> entries;
  std::error_code ignored;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure); entry != fs::directory_iterator();
       entry.increment(failure)) {
    std::string name = entry->path().filename();
    if (!is_litter(name)) entries.push_back({std::move(name), entry->is_directory(ignored)});
  }
  if (failure) {
    throw Error(fmt::format("cannot read folder `{}`: {}", visible(folder), failure.message()),
                "name a folder that you may read");
  }
  std::sort(entries.begin(), entries.end(),
            [](const FolderEntry& a, const FolderEntry& b) { return a.name < b.name; });
  return entries;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (FolderEntry& entry : entries_in(folder)) names.push_back(std::move(entry.name));
  return names;
}

std::string extension_of(const std::string& path) {
  return lower_case(fs::path(path).extension());
}

bool has_image_extension(const std::string& path) {
  static const std::set<std::string> extensions = {
      ".jpg", ".jpeg", ".jfif", ".png",  ".webp", ".tif", ".tiff", ".bmp",
      ".gif", ".heic", ".heif", ".avif", ".jxl",  ".jp2", ".ppm",  ".pgm"};
  return extensions.contains(extension_of(path));
}

bool is_database(const std::string& folder) {
  return !first_bytes(folder + "/data.mdb", 1).empty();
}

std::string file_of_database(const std::string& database, const char* name) {
  const fs::path path = database;
  const fs::path file = (is_folder(path) ? path : path.parent_path()) / name;
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) ? file : "";
}

std::vector<std::string> parts_of_path(const std::string& path) {
  const fs::path parts = path;
  return {parts.begin(), parts.end()};
}

std::string with_slashes(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  return path;
}

bool lies_in(const std::string& path, const std::string& folder) {
  return (full_path(path) + "/")
      .starts_with((std::filesystem::path(full_path(folder)) / "").string());
}

std::string full_path(const std::string& path) {
  return fs::absolute(fs::path(path) / "").lexically_normal().parent_path();
}

std::vector<std::string> files_below(const std::string& folder, int depth) {
  Walk walk{folder};
  walk.enter({}, depth);
  return std::move(walk.files);
}

bool has_file(const std::string& path, const std::string& extension,
              const std::function<bool(const std::string& file)>& test) {
  constexpr int kMostFolders = 64;
  constexpr int kMostSubfolders = 16;
  constexpr int kMostFilesInEach = 32;
  if (!is_folder(path)) return extension_of(path) == extension && test(path);
  std::deque<fs::path> folders = {path};
  for (int seen = 0; seen < kMostFolders && !folders.empty(); ++seen, folders.pop_front()) {
    int files = 0;
    int subfolders = 0;
    for (const FolderEntry& entry : entries_in(folders.front())) {
      const auto whole = [&] { return folders.front() / entry.name; };
      if (entry.is_folder) {
        if (++subfolders <= kMostSubfolders && is_wanted_folder(whole()))
          folders.push_back(whole());
      } else if (lower_case(entry.name).ends_with(extension) && ++files <= kMostFilesInEach &&
                 test(whole())) {
        return true;
      }
    }
  }
  return false;
}

std::string head_of(const std::string& file) {
  return decode_text(first_bytes(file, kHeadBytes));
}

}  // namespace lungo

#include "data/sources/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"

namespace lungo::sources {
namespace {

namespace fs = std::filesystem;

constexpr Index kMaxPictureFileBytes = Index{1} << 30;
constexpr Index kMaxClassNamesBytes = Index{64} << 20;

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
         name == "desktop.ini" || name == "@eaDir" || name == "__pycache__" ||
         name.ends_with(kDrawnSuffix);
}

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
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

bool wants_training_split(const SourceOptions& options) {
  if (options.split == "train" || options.split == "test") return options.split == "train";
  throw Error(options.split.empty()
                  ? fmt::format("`{}` is a whole dataset, and no split is named", options.path)
                  : fmt::format("`{}` has no split `{}`", options.path, options.split),
              "pass `--split=train` or `--split=test`");
}

void refuse_split_of_file(const SourceOptions& options) {
  if (options.split.empty()) return;
  throw Error(fmt::format("`--split` chooses from a folder, but `{}` is a file", options.path),
              "name its folder, or leave the flag out");
}

std::vector<std::string> read_class_names(const std::string& path) {
  const auto file = read_text_file(path, "list of classes", kMaxClassNamesBytes);
  std::vector<std::string> names;
  for (const Line& line : filled_lines(file->text)) names.emplace_back(line.text);
  return names;
}

std::string read_picture_file(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    throw Error(fs::exists(path, ignored) ? "it is not a file" : "it does not exist");
  }
  return read_file(path, "picture", kMaxPictureFileBytes);
}

void warn_of(const std::vector<std::string>& paths, std::string_view noun, std::string_view fault,
             const std::string& help) {
  if (paths.empty()) return;
  log_warning({fmt::format("{} {}, such as `{}`", counted(std::ssize(paths), noun), fault,
                           visible(paths.front())),
               {},
               {},
               help});
}

Datum PictureFiles::read(Index i) const {
  return {.bytes = read_picture_file(files_[i].path), .label = files_[i].label, .encoded = true};
}

std::string PictureFiles::describe(Index i) const {
  const std::string place = list_.empty() ? "" : fmt::format(" ({}:{})", list_, files_[i].line);
  return fmt::format("`{}`{}", visible(files_[i].path), place);
}

std::vector<std::string> PictureFiles::missing_files() const {
  std::vector<std::string> missing;
  std::error_code ignored;
  for (Index i = 0; i < size(); ++i) {
    if (!fs::exists(files_[i].path, ignored))
      missing.push_back(describe(i) + ": it does not exist");
  }
  return missing;
}

}  // namespace lungo::sources

#include "datasets/formats/yolo/yolo_paths.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/file_tree.hpp"
#include "data/lines.hpp"
#include "datasets/formats/layouts/image_folder.hpp"
#include "datasets/splits/split_names.hpp"

namespace lungo::datasets {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

fs::path plain_path(const fs::path& path) {
  const fs::path normal = (path / "").lexically_normal().parent_path();
  return normal.empty() ? "." : normal;
}

// Each place once, however it is reached.
Paths present_among(const Paths& places) {
  Paths present;
  for (const fs::path& place : places) {
    const auto is_same = [&](const fs::path& other) { return fs::equivalent(place, other); };
    if (is_present(place) && std::ranges::none_of(present, is_same)) present.push_back(place);
  }
  return present;
}

bool is_foreign(const std::string& path) {
  return path.starts_with('/') || path.starts_with("../") || path.starts_with('~') ||
         path.find(":/") == 1;
}

// What may be left of a path once the folders of another machine are cut from its start. A
// relative path names only folders of the dataset, so it may lose them only up to the dataset's
// own. No path loses the name of its split.
Paths ends_under(const fs::path& folder, const std::string& path) {
  const std::vector<std::string> parts = parts_of_path(plain_path(path).relative_path());
  const SplitKind kind = split_kind_in_path(path);
  Paths places;
  for (std::size_t first = 0; first < parts.size(); ++first) {
    fs::path end;
    for (std::size_t i = first; i < parts.size(); ++i) end /= parts[i];
    const bool may_be_cut = first == 0 || is_foreign(path) ||
                            parts[first - 1] == fs::path(full_path(folder)).filename();
    if (may_be_cut && parts[first] != ".." && split_kind_in_path(end) == kind)
      places.push_back(plain_path(folder / end));
  }
  return places;
}

Error unclear_path(const Location& place, const std::string& message, const Paths& tried,
                   const Paths& fits) {
  Diagnostic fault{
      message + (fits.empty() ? " does not exist" : " may be one of several places"),
      place,
      {},
      fits.empty() ? "correct the path, or remove it" : "write the right one's path in full"};
  for (const fs::path& one : fits.empty() ? tried : fits) {
    const std::string note =
        fmt::format("{} `{}`", fits.empty() ? "tried" : "there is", visible(one.string()));
    if (std::ranges::count(fault.notes, note) == 0) fault.notes.push_back(note);
  }
  return Error({fault});
}

// How many folders all of the lines start with.
std::size_t shared_folders(const std::vector<std::string>& lines) {
  const auto [least, most] = std::ranges::minmax(lines);
  const std::string shared(least.begin(), std::ranges::mismatch(least, most).in1);
  return std::ranges::count(shared, '/') - (shared.starts_with('/') ? 1 : 0);
}

}  // namespace

YoloPaths::YoloPaths(const YoloSettings& settings, std::vector<std::string>& notes)
    : settings_(settings), notes_(notes) {
  const fs::path beside = parent_folder(settings.file);
  const std::string path = expand_home(settings.path);
  starts_ = {plain_path(beside / path)};
  // Ultralytics starts it from the working directory, or from its `datasets` folder.
  if (!path.empty())
    starts_.insert(starts_.end(), {plain_path(path), plain_path(fs::path("datasets") / path)});
  folders_ = present_among(starts_);
  if (folders_.empty()) folders_ = {beside};
}

Paths YoloPaths::as_written(const std::string& path) const {
  Paths places;
  for (const fs::path& start : starts_) {
    places.push_back(plain_path(start / expand_home(path)));
    // Roboflow writes a `..` too many, which Ultralytics allows for.
    if (path.starts_with("../")) places.push_back(plain_path(start / path.substr(3)));
  }
  return places;
}

fs::path YoloPaths::place_of(const YoloSettings::Entry& entry) {
  Paths tried = as_written(entry.path);
  Paths fits = present_among(tried);
  // `path: .` is plainly the file's folder, wherever the command is run.
  if (fits.size() > 1 && fits[0] == tried[0] && plain_path(settings_.path) == "." &&
      !entry.path.starts_with("../"))
    fits.resize(1);
  const bool must_move = fits.empty();
  if (must_move) {
    for (const fs::path& folder : folders_) {
      std::ranges::copy(ends_under(folder, entry.path), std::back_inserter(tried));
      if (is_present(starts_[0]) || is_foreign(entry.path)) continue;
      const std::string whole =
          fs::path("/") / fs::path(settings_.path).relative_path() / entry.path;
      for (const fs::path& place : ends_under(folder, whole)) {
        if (place.string().ends_with(plain_path(entry.path).string())) tried.push_back(place);
      }
    }
    fits = present_among(tried);
  }
  const std::string what =
      fmt::format("`{}: {}` in `{}`", entry.split, visible(entry.path), visible(settings_.file));
  if (fits.size() != 1) throw unclear_path(entry.place, what, tried, fits);
  if (!must_move && !entry.path.starts_with("../")) return fits[0];
  if (fits[0] == tried[0]) return fits[0];

  // `../b/images` must not fall on the folder of `../a/images`.
  for (const YoloSettings::Entry& other : settings_.entries) {
    if (plain_path(other.path) == plain_path(entry.path)) continue;
    Paths places = present_among(as_written(other.path));
    if (places.empty()) places = present_among(ends_under(dataset_folder(), other.path));
    if (places.size() == 1 && fs::equivalent(places[0], fits[0]))
      throw unclear_path(entry.place, what, as_written(entry.path), {});
  }
  notes_.push_back(
      fmt::format("{} does not exist as written; taking `{}`", what, visible(fits[0].string())));
  return fits[0];
}

Paths YoloPaths::images_in_list(const fs::path& list) {
  const auto file = read_text_file(list, "list of images", kMaxAnnotationBytes);
  std::vector<std::string> lines;
  for (const Line& line : filled_lines(file->text)) {
    if (!line.text.starts_with("# ")) lines.push_back(with_slashes(std::string(line.text)));
  }
  if (lines.empty()) return {};
  const auto under = [&](const fs::path& start, std::size_t cut, const std::string& line) {
    const bool is_beside_list = cut == 0 && line.starts_with("./");
    return plain_path((is_beside_list ? list.parent_path() : start) /
                      without_first_folders(line, cut));
  };

  // The lines of one list start from one place. A sample of them shows which.
  constexpr std::size_t kSample = 32;
  Paths starts = folders_;
  starts.insert(starts.end(), {list.parent_path(), "."});
  Paths tried;
  Paths fits;
  std::vector<std::pair<fs::path, std::size_t>> ways;
  for (std::size_t cut = 0; cut <= shared_folders(lines) && (cut != 1 || fits.empty()); ++cut) {
    const SplitKind kind = split_kind_in_path(fs::path(lines[0]).parent_path());
    if (split_kind_in_path(fs::path(without_first_folders(lines[0], cut)).parent_path()) != kind)
      break;
    if (cut == 1) starts.pop_back();
    for (const fs::path& start : starts) {
      tried.push_back(under(start, cut, lines[0]));
      for (std::size_t i = 0; i < lines.size(); i += lines.size() / kSample + 1) {
        if (!is_present(under(start, cut, lines[i]))) continue;
        fits.push_back(under(start, cut, lines[i]));
        ways.emplace_back(start, cut);
        break;
      }
    }
  }
  const std::string what = fmt::format("`{}` in `{}`", visible(lines[0]), visible(list.string()));
  fits = present_among(fits);
  if (fits.size() != 1) throw unclear_path({file}, what, tried, fits);
  Paths images;
  for (const std::string& line : lines)
    images.push_back(under(ways[0].first, ways[0].second, line));
  if (ways[0].second > 0) {
    notes_.push_back(fmt::format("{} does not exist as written; taking `{}`, and so on", what,
                                 visible(images[0].string())));
  }
  return images;
}

}  // namespace lungo::datasets

#include "format/run_names.hpp"

#include <fmt/core.h>

#include <charconv>
#include <filesystem>
#include <set>

#include "base/files.hpp"

namespace lungo {

namespace fs = std::filesystem;

std::string snapshot_prefix_of(const Params& solver) {
  const fs::path file = solver.where().file->path;
  fs::path prefix = expand_home(solver.get<std::string>("snapshot_prefix"));
  if (prefix.empty()) return fs::path(file).replace_extension();

  std::error_code ignored;
  const fs::path beside = file.parent_path() / prefix;
  if (!fs::exists(parent_folder(prefix), ignored) && fs::exists(parent_folder(beside), ignored)) {
    prefix = beside;
  }
  return prefix.has_filename() && !fs::is_directory(prefix, ignored) ? prefix
                                                                     : prefix / file.stem();
}

SnapshotFiles::SnapshotFiles(const std::string& prefix, int at)
    : iteration(at),
      weights(fmt::format("{}_iter_{}.caffemodel", prefix, at)),
      state(fmt::format("{}_iter_{}.solverstate", prefix, at)) {}

std::vector<std::string> SnapshotFiles::all() const {
  return {weights, ema_beside(weights), state};
}

std::string ema_beside(const std::string& weights_path) {
  return fs::path(weights_path).replace_extension(".average.caffemodel");
}

std::vector<SnapshotFiles> list_snapshots(const std::string& prefix) {
  std::set<int, std::greater<>> iterations;
  std::error_code ignored;
  for (fs::directory_iterator entry(parent_folder(prefix), ignored);
       entry != fs::directory_iterator(); entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    int iteration = 0;
    std::from_chars(name.data() + (name.rfind('_') + 1), name.data() + name.size(), iteration);
    for (const std::string& file : SnapshotFiles(prefix, iteration).all()) {
      if (fs::path(file).filename() == name) iterations.insert(iteration);
    }
  }
  std::vector<SnapshotFiles> found;
  for (const int iteration : iterations) found.emplace_back(prefix, iteration);
  return found;
}

}  // namespace lungo

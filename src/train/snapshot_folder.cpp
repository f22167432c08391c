#include "train/snapshot_folder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/units.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

void check_disk_space(const Solver& solver, const std::string& folder) {
  const Index copies =
      1 + solver.updater().histories() + (solver.params().get<float>("average_decay") > 0 ? 1 : 0);
  const Index bytes = copies * solver.model().weights().floats() * kFloatBytes;
  const Index free = free_bytes_for(folder).value_or(bytes);
  if (free >= bytes) return;
  log_warning({fmt::format("a snapshot takes {}, and the disk of `{}` has {} free",
                           format_bytes(bytes), folder, format_bytes(free)),
               solver.params().where("snapshot_prefix"),
               {},
               "free some space, or choose another `snapshot_prefix`"});
}

}  // namespace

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

bool saves_weights(const Params& solver) {
  return solver.get<int>("snapshot") > 0 || solver.get<bool>("snapshot_after_train") ||
         solver.has("keep_best");
}

void set_aside(const std::string& path, std::string_view what) {
  const auto marked = [&](const std::string& number) {
    return fs::path(path).replace_extension(".earlier" + number +
                                            fs::path(path).extension().string());
  };
  std::error_code absent;
  fs::path aside = marked("");
  for (int number = 2; fs::exists(aside, absent); ++number) aside = marked(std::to_string(number));
  fs::rename(path, aside, absent);
  if (!absent) log_info(fmt::format("An earlier run's {} are now {}", what, aside.string()));
}

void check_snapshot_settings(const Solver& solver) {
  const Params& params = solver.params();
  if (!solver.team().leads()) return;
  if (saves_weights(params)) {
    const std::string folder = parent_folder(snapshot_prefix_of(params));
    require_creatable_folder(folder, "the snapshot folder", params.where("snapshot_prefix"));
    check_disk_space(solver, folder);
  }
  if (params.get<std::string>("snapshot_format") == "HDF5") {
    log_warning({"snapshots are written as .caffemodel and .solverstate, not as HDF5",
                 params.where("snapshot_format"),
                 {},
                 "remove `snapshot_format`"});
  }
}

SnapshotFiles::SnapshotFiles(const std::string& prefix, int at)
    : iteration(at),
      weights(fmt::format("{}_iter_{}.caffemodel", prefix, at)),
      state(fmt::format("{}_iter_{}.solverstate", prefix, at)) {}

// The state goes last, so that a removal that was cut short is found again.
void SnapshotFiles::remove() const {
  std::error_code ignored;
  for (const std::string& path : {weights, average_beside(weights), state})
    fs::remove(path, ignored);
}

std::string average_beside(const std::string& weights_path) {
  return fs::path(weights_path).replace_extension(".average.caffemodel");
}

std::vector<SnapshotFiles> list_snapshots(const std::string& prefix) {
  std::vector<SnapshotFiles> found;
  std::error_code ignored;
  for (fs::directory_iterator entry(parent_folder(prefix), ignored);
       entry != fs::directory_iterator(); entry.increment(ignored)) {
    const std::string name = entry->path().filename();
    int iteration = 0;
    std::from_chars(name.data() + (name.rfind('_') + 1), name.data() + name.size(), iteration);
    if (SnapshotFiles files(prefix, iteration); fs::path(files.state).filename() == name)
      found.push_back(std::move(files));
  }
  std::ranges::sort(found, std::greater(), &SnapshotFiles::iteration);
  return found;
}

void remove_old_snapshots(const std::string& prefix, int iteration, int kept) {
  for (const SnapshotFiles& files : list_snapshots(prefix)) {
    if (files.iteration <= iteration && --kept < 0) files.remove();
  }
}

}  // namespace lungo

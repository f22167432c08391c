#include "train/snapshot/run_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "format/stored_files.hpp"
#include "train/logs/entry.hpp"
#include "train/logs/run_log.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr const char* kMark = ".earlier";

bool is_taken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

void move_file(const std::string& from, const std::string& to) {
  std::error_code failure;
  fs::rename(from, to, failure);
  if (!failure) return sync_parent_folder(to);
  throw Error(fmt::format("cannot rename `{}` to `{}`: {}", from, to, failure.message()),
              "choose another `snapshot_prefix`");
}

std::string best_with_mark(const std::string& path, const std::string& mark) {
  return fs::path(path).replace_extension(mark + ".caffemodel");
}

std::string run_of(const SnapshotFiles& files) {
  return peek_run(files.state).value_or(StoredRun{}).id;
}

std::string run_of_best(const std::string& path) {
  return read_description(path).value_or(ModelDescription{}).run;
}

bool has_weights_under(const std::string& prefix) {
  const std::string start = fs::path(prefix).filename();
  std::error_code ignored;
  return std::ranges::any_of(
      fs::directory_iterator(parent_folder(prefix), ignored), [&](const fs::path& file) {
        const std::string name = file.filename();
        return (name.starts_with(start) || name.starts_with("best.")) &&
               (name.ends_with(".caffemodel") || name.ends_with(".solverstate"));
      });
}

// Equal runs in folders of their own write equal files. Beside any other, a run is unlike it.
std::string new_identity(const std::string& prefix, std::uint64_t seed, const NamedValues& recipe) {
  std::uint32_t sum = checksum(fs::path(prefix).filename().string());
  for (const auto& [name, value] : recipe) sum = checksum(name + value, sum);
  const std::uint32_t salt = has_weights_under(prefix) ? std::random_device()() : 0;
  return fmt::format("{:016x}", Random(seed).fork(sum).bits(salt));
}

}  // namespace

bool saves_weights(const Params& solver) {
  return solver.get<int>("snapshot") > 0 || solver.get<bool>("snapshot_after_train") ||
         solver.has("keep_best");
}

bool keeps_logs(const Params& solver) {
  return saves_weights(solver) || solver.has("snapshot_prefix");
}

RunFiles::RunFiles(const Solver& solver)
    : solver_(solver),
      prefix_(snapshot_prefix_of(solver.params())),
      best_path_(fs::path(prefix_).replace_filename(kBestWeightsFile)) {}

void RunFiles::lock_if_there() {
  if (solver_.process_group().leads() && keeps_logs(solver_.params()) &&
      is_taken(parent_folder(prefix_)))
    lock();
}

void RunFiles::lock() {
  if (lock_) return;
  require_writable_folder(parent_folder(prefix_), "the snapshot folder",
                          solver_.params().where("snapshot_prefix"));
  lock_ = FileLock::try_lock(prefix_);
  if (lock_) return;
  throw Error(
      solver_.params().where("snapshot_prefix"),
      fmt::format("{} is training under the prefix `{}`", FileLock::holder_of(prefix_), prefix_),
      "wait for it or stop it; a second run needs a `snapshot_prefix` of its own");
}

void RunFiles::identify(const std::string& id, std::optional<int> resumed_at,
                        const NamedValues& recipe) {
  id_ = solver_.process_group().leaders(id.empty() ? new_identity(prefix_, solver_.seed(), recipe)
                                                   : id);
  resumed_at_ = resumed_at;
  is_claimed_ = false;
}

void RunFiles::choose_best_path() {
  if (best_lock_) return;
  best_lock_ = FileLock::try_lock(best_path_);
  if (best_lock_) return;
  const std::string shared = fs::path(prefix_).replace_filename(kBestWeightsFile);
  best_path_ = best_with_mark(shared, "." + fs::path(prefix_).filename().string());
  best_lock_ = lock_;
  log_info(fmt::format("Another run is writing {}, so this one's best weights go to {}", shared,
                       best_path_));
}

void RunFiles::claim() {
  if (is_claimed_) return;
  if (solver_.process_group().leads()) {
    lock();
    const bool keeps_best = solver_.params().has("keep_best");
    if (keeps_best) choose_best_path();
    const SignalsBlocked all_or_nothing;
    remove_unfinished_files(prefix_ + "_iter_");
    const std::string& mark = mark_ = free_mark();
    set_aside_snapshots(snapshots_in_the_way(), mark, /*keeps_inputs*/ true);
    set_aside_logs(mark);

    const std::string owner = run_of_best(best_path_);
    if (keeps_best) {
      remove_unfinished_files(best_path_);
      // One of 0.1 does not say whose it is, and may be this run's.
      const bool is_foreign = !resumed_at_ || (!owner.empty() && owner != id_);
      if (is_foreign && (resumed_at_ || !is_input(best_path_))) set_aside_best(mark);
      take_back_best();
    } else if (!owner.empty() && owner != id_ && displaced_runs_.contains(owner)) {
      set_aside_best(mark);
    }
  }
  is_claimed_ = true;
}

void RunFiles::make_room_for(const SnapshotFiles& files) {
  if (!solver_.process_group().leads()) return;
  claim();
  if (std::ranges::any_of(files.all(), is_taken) && !is_own(files))
    set_aside_snapshots({files}, free_mark(), /*keeps_inputs*/ false);
}

void RunFiles::make_room_for_best() {
  if (is_own_best(best_path_)) return;
  set_aside_best(is_taken(best_with_mark(best_path_, mark_)) ? free_mark() : mark_);
}

bool RunFiles::is_own(const SnapshotFiles& files) const {
  return run_of(files) == id_;
}

bool RunFiles::is_own_best(const std::string& path) const {
  const std::optional<ModelDescription> model = read_description(path);
  return model && model->run == id_ &&
         model->score_name == solver_.params().get<std::string>("keep_best");
}

std::string RunFiles::free_mark() const {
  for (int number = 1;; ++number) {
    std::string mark = kMark + (number > 1 ? std::to_string(number) : "");
    if (!is_taken(prefix_ + mark + kLogsSuffix) && !is_taken(best_with_mark(best_path_, mark)) &&
        list_snapshots(prefix_ + mark).empty())
      return mark;
  }
}

// The run's own later snapshots are among them: it will take those steps again, perhaps otherwise.
std::vector<SnapshotFiles> RunFiles::snapshots_in_the_way() const {
  std::vector<SnapshotFiles> snapshots = list_snapshots(prefix_);
  std::erase_if(snapshots, [&](const SnapshotFiles& files) {
    if (!resumed_at_ || files.iteration > *resumed_at_) return false;
    const std::string owner = run_of(files);
    return owner.empty() || owner == id_;
  });
  std::ranges::reverse(snapshots);  // If moving them is cut short, the newest are still in place.
  return snapshots;
}

// The weights that a run starts from also stay where they are, until it needs their name.
void RunFiles::set_aside_snapshots(const std::vector<SnapshotFiles>& snapshots,
                                   const std::string& mark, bool keeps_inputs) {
  Index moved = 0;
  for (const SnapshotFiles& files : snapshots) {
    const bool has_state = is_taken(files.state);
    if (has_state) displaced_runs_.insert(run_of(files));
    const std::vector<std::string> from = files.all();
    const std::vector<std::string> to = SnapshotFiles(prefix_ + mark, files.iteration).all();
    for (std::size_t i = 0; i < from.size(); ++i) {
      if (std::error_code ignored; !fs::is_regular_file(from[i], ignored)) continue;
      if (!keeps_inputs || !is_input(from[i])) {
        move_file(from[i], to[i]);
      } else if (has_state) {
        fs::copy_file(from[i], to[i]);
      }
    }
    moved += std::ranges::any_of(to, is_taken) ? 1 : 0;
  }
  if (moved == 0) return;
  log_info(fmt::format("Keeping {} of an earlier run as {}{}_iter_N", counted(moved, "snapshot"),
                       prefix_, mark));
}

void RunFiles::set_aside_logs(const std::string& mark) const {
  const std::string folder = prefix_ + kLogsSuffix;
  const std::string aside = prefix_ + mark + kLogsSuffix;
  if (peek_file(fs::path(folder) / kLogFile).empty()) return;
  const std::string owner = run_of_logs(folder);
  if (!resumed_at_ || (!owner.empty() && owner != id_)) {
    move_file(folder, aside);
  } else if (displaced_runs_.contains(owner)) {  // Its log is about to lose those steps.
    std::error_code failure;
    fs::copy(folder, aside, failure);
    if (failure) return;
  } else {
    return;
  }
  log_info("An earlier run's logs are now " + aside);
}

void RunFiles::set_aside_best(const std::string& mark) const {
  if (!is_taken(best_path_)) return;
  move_file(best_path_, best_with_mark(best_path_, mark));
  log_info("An earlier run's best weights are now " + best_with_mark(best_path_, mark));
}

// From where another run has set them aside, or from the name that this one had beside another.
void RunFiles::take_back_best() const {
  if (!resumed_at_ || is_taken(best_path_)) return;
  const std::string own_name = fmt::format("best.{}.", fs::path(prefix_).filename().string());
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(parent_folder(prefix_), ignored)) {
    const std::string name = file.filename();
    const bool is_idle =
        name.starts_with(std::string("best") + kMark) || name.starts_with(own_name);
    if (is_idle && name.ends_with(".caffemodel") && is_own_best(file))
      return move_file(file, best_path_);
  }
}

}  // namespace lungo

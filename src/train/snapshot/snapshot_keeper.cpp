#include "train/snapshot/snapshot_keeper.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "base/log.hpp"
#include "runtime/weight_transfer.hpp"
#include "train/snapshot/snapshot.hpp"

namespace lungo {
namespace {

constexpr Index kLeastJudgedSteps = 10;  // The loss of fewer is mostly chance.

// The state goes last, so that a removal that was cut short is found again.
void remove_snapshot(const SnapshotFiles& files) {
  std::error_code ignored;
  for (const std::string& path : files.all()) std::filesystem::remove(path, ignored);
}

}  // namespace

void SnapshotKeeper::note_resumed(const Snapshot& snapshot) {
  iteration_ = snapshot.state.iteration;
  state_path_ = snapshot.path;
  first_loss_ = snapshot.state.run ? snapshot.state.run->first_loss : std::nullopt;
  lowest_loss_ = snapshot.state.run ? snapshot.state.run->lowest_loss : std::nullopt;
}

void SnapshotKeeper::after_step() {
  if (first_loss_) return;
  if (const float loss = solver_.losses().mean(); std::isfinite(loss)) first_loss_ = loss;
}

void SnapshotKeeper::before_update() {
  if (solver_.params().get<bool>("snapshot_diff")) before_ = collect_weights(solver_.model());
  before_iteration_ = solver_.iteration();
}

// A loss near zero may rise by a quarter by chance, so it must also have lost half of its progress.
bool SnapshotKeeper::has_diverged(float loss) const {
  if (!first_loss_) return false;
  if (!lowest_loss_) return !(loss <= *first_loss_ + std::abs(*first_loss_));
  const float margin = std::max(std::abs(*lowest_loss_) / 4, (*first_loss_ - *lowest_loss_) / 2);
  return !(loss <= *lowest_loss_ + margin);
}

void SnapshotKeeper::write(LayerStates states) {
  const SnapshotFiles files(files_.prefix(), solver_.iteration());
  if (before_iteration_ + 1 != files.iteration) before_.reset();
  const Index interval = solver_.params().get<int>("snapshot");
  const float loss = solver_.losses().mean_of_last(
      std::clamp(interval, kLeastJudgedSteps, LossWindow::kRemembered));
  // A snapshot that a signal brings about must not change the later ones.
  if (interval > 0 && files.iteration % interval == 0 && files.iteration >= kLeastJudgedSteps &&
      !solver_.losses().losses().empty())
    lowest_loss_ = std::min(loss, lowest_loss_.value_or(loss));
  StoredRun run{.id = files_.id(),
                .recipe = recipe_,
                .settings = settings_,
                .first_loss = first_loss_,
                .lowest_loss = lowest_loss_,
                .has_diverged = has_diverged(loss),
                .layer_states = std::move(states)};
  best_.note_in(run);

  files_.make_room_for(files);
  write_snapshot(solver_, files,
                 {std::move(run), description_, std::exchange(before_, std::nullopt)},
                 files_.is_claimed() ? Replaces::locked_file() : Replaces{});
  iteration_ = files.iteration;
  state_path_ = files.state;
}

bool SnapshotKeeper::is_spared(const SnapshotFiles& files) const {
  std::error_code ignored;
  for (const std::string& file : files.all()) {
    for (const std::string& input : spared_) {
      if (std::filesystem::equivalent(file, input, ignored)) return true;
    }
  }
  return false;
}

// Snapshots of a run that is diverging do not displace those from before.
void SnapshotKeeper::remove_old_snapshots() const {
  const int kept = solver_.params().get<int>("keep_last");
  if (kept == 0) return;
  int newer = 0;
  int newer_and_good = 0;
  for (const SnapshotFiles& files : list_snapshots(files_.prefix())) {
    const std::optional<StoredRun> run = peek_run(files.state);
    if (!run || run->id != files_.id() || files.iteration > solver_.iteration()) continue;
    const bool is_recent = newer++ < kept;
    const bool is_recent_good = !run->has_diverged && newer_and_good++ < kept;
    if (!is_recent && !is_recent_good && !is_spared(files)) remove_snapshot(files);
  }
}

void SnapshotKeeper::save() {
  LayerStates states = gather_layer_states(solver_.model());
  if (!solver_.process_group().leads() || iteration_ == solver_.iteration()) return;
  write(std::move(states));
  remove_old_snapshots();
}

void SnapshotKeeper::try_to_save() {
  const SnapshotFiles files(files_.prefix(), solver_.iteration());
  const bool is_new = std::ranges::none_of(files.all(), [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
  });
  try {
    save();
  } catch (const Error& error) {
    log_warning(error.with_note("training goes on without this snapshot").diagnostics().back());
    if (is_new) remove_snapshot(files);  // Or half snapshots would keep the disk full.
  }
}

std::string SnapshotKeeper::rescue() {
  if (iteration_ != solver_.iteration()) write(own_layer_states(solver_.model()));
  return state_path_;
}

}  // namespace lungo

#include "train/snapshot/resume.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/checksum.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "data/class_names.hpp"
#include "format/run_names.hpp"
#include "runtime/description.hpp"
#include "runtime/weight_transfer.hpp"
#include "train/snapshot/layer_states.hpp"
#include "train/snapshot/snapshot.hpp"

namespace lungo {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOtherNetAdvice =
    "resume with the net that wrote it, or start afresh: `--weights` takes its .caffemodel";

void restore_run(Solver& solver, const StoredRun& run) {
  solver.losses().restore(run.recent_losses);
  restore_layer_states(solver.model(), run.layer_states);
  for (int index = 0; index < std::min<int>(solver.model().size(), std::ssize(run.passes));
       ++index) {
    Net& net = solver.model().net(index);
    net.set_passes(std::max<Index>(run.passes[index], 0));
    auto cursor = run.cursors.begin();
    for (const auto& [layer, feed] : net.feeds()) {
      const std::string& name = layer;
      const auto found = std::find_if(cursor, run.cursors.end(), [&](const StoredRun::Cursor& c) {
        return c.net == index && c.layer == name;
      });
      if (found == run.cursors.end()) continue;
      feed->seek(std::max<Index>(found->position, 0));
      cursor = found + 1;
    }
  }
}

// Caffe records no place in the data, but the iteration implies one.
void infer_run(Solver& solver) {
  Net& net = solver.model().net();
  net.set_passes(Index{solver.iteration()} * solver.batches_per_iteration());
  for (const auto& [layer, feed] : net.feeds()) {
    feed->seek(feed->position() +
               net.passes() * solver.process_group().workers() * feed->source().batch_size);
  }
}

void require_history_to_fit(const Solver& solver, const Snapshot& snapshot) {
  const std::vector<Tensor> history = history_of(solver);
  const std::vector<StoredBlob>& stored = snapshot.state.history;
  const auto refuse = [&](const std::string& sign) {
    throw Error(fmt::format("`{}` is a snapshot of another net or solver `type`", snapshot.path),
                kOtherNetAdvice)
        .with_note(sign);
  };
  if (stored.size() != history.size()) {
    refuse(fmt::format("it holds {}, and this solver needs {}",
                       counted(std::ssize(stored), "history blob"), history.size()));
  }
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (stored[i].fits(history[i].shape)) continue;
    refuse(fmt::format("its history blob {} has shape {}, and this solver needs {}", i,
                       stored[i].shape.str(), history[i].shape.str()));
  }
}

void restore_history(Solver& solver, const std::string& path) {
  const std::vector<Tensor> history = history_of(solver);
  std::size_t next = 0;
  read_state(path, [&](const StoredBlob& blob) {
    if (next == history.size() || !blob.fits(history[next].shape))
      throw Error(fmt::format("`{}` has changed while it was read", path), "resume again");
    if (history[next]) solver.model().device().write(blob.values, history[next].data);
    ++next;
  });
}

// The pair may have been moved or renamed since it was written, so look beside the state first.
std::string weights_of(const StoredState& state, const std::string& state_path) {
  const fs::path namesake = fs::path(state_path).replace_extension(".caffemodel");
  if (std::error_code ignored; fs::exists(namesake, ignored)) return namesake;
  const fs::path beside =
      fs::path(state_path).parent_path() / fs::path(state.weights_path).filename();
  std::error_code ignored;
  if (fs::exists(beside, ignored) || !fs::exists(state.weights_path, ignored)) return beside;
  return state.weights_path;
}

// A snapshot holds the training net's layers, all of them, and none that only a test net has.
void restore_weights(Model& model, const std::string& path) {
  LoadReport report = load_weights(model, {path});
  std::set<std::string> trained;
  for (const LayerWeights& layer : model.net().graph().layers) trained.insert(layer.name);
  std::erase_if(report.fresh, [&](const std::string& name) { return !trained.contains(name); });
  require_all_loaded(report, {path});
}

void require_same_type(const Params& solver, const StoredState& state, const std::string& path) {
  const auto type = solver.get<std::string>("type");
  if (!state.run || state.run->solver_type.empty() || state.run->solver_type == type) return;
  throw Error(solver.where("type"),
              fmt::format("`{}` was written by the {} solver, and this one is {}", path,
                          state.run->solver_type, type),
              "resume with that `type`, or start from its .caffemodel with `--weights`");
}

// "only the snapshot has ..." and "only this net has ...", a few of each.
std::vector<std::string> differences(const std::vector<std::string>& stored,
                                     const std::vector<std::string>& own) {
  std::vector<std::string> notes;
  const auto add = [&](const char* owner, const auto& layers, const auto& others) {
    constexpr Index kMostShown = 3;
    const std::set<std::string> shared(others.begin(), others.end());
    Index count = 0;
    for (const std::string& layer : layers) {
      if (!shared.contains(layer) && ++count <= kMostShown)
        notes.push_back(fmt::format("only {} has {}", owner, layer));
    }
    if (count > kMostShown) notes.back() += fmt::format(", and {} more", count - kMostShown);
  };
  add("the snapshot", stored, own);
  add("this net", own, stored);
  if (notes.empty()) notes.emplace_back("their layers come in another order");
  return notes;
}

void compare_layers(const Solver& solver, const Snapshot& snapshot) {
  const std::optional<StoredRun>& run = snapshot.state.run;
  if (!run || (run->layers_with_weights.empty() && run->other_layers.empty())) return;
  if (const auto own = describe_layers(solver.model(), true); own != run->layers_with_weights) {
    throw Error({Diagnostic{fmt::format("`{}` is a snapshot of another net", snapshot.path),
                            solver.net(0).params.where(),
                            differences(run->layers_with_weights, own), kOtherNetAdvice}});
  }
  if (const auto own = describe_layers(solver.model(), false); own != run->other_layers) {
    log_warning(
        {fmt::format("the net has changed since `{}`, though not its weights", snapshot.path),
         solver.net(0).params.where(), differences(run->other_layers, own),
         "if that is not what you meant, resume with the net that wrote it"});
  }
}

// A class may have been renamed, but the heads' rows cannot follow one to another label.
void require_same_labels(const Solver& solver, const Snapshot& snapshot) {
  const std::string database = database_of(solver.net(0).layers());
  const std::optional<ModelDescription> model = read_description(snapshot.weights_path);
  if (database.empty() || !model) return;
  const std::vector<std::string>& before = model->data.stored_class_names;
  const std::vector<std::string> now = class_names_of(database);
  for (std::size_t label = 0; label < std::min(now.size(), before.size()); ++label) {
    if (now[label] == before[label] || std::ranges::count(before, now[label]) == 0) continue;
    throw Error(
        fmt::format("label {} is `{}` in `{}`, but `{}` in `{}`", label, visible(now[label]),
                    database, visible(before[label]), snapshot.weights_path),
        "resume with the data that it had; `lungo train MODEL_FILE --data` matches classes by "
        "name");
  }
}

}  // namespace

Snapshot::Snapshot(const std::string& state_path) : path(state_path) {
  std::vector<StoredBlob> shapes;
  std::uint32_t sum = 0;
  bool is_finite = true;
  state = read_state(path, [&](const StoredBlob& blob) {
    shapes.push_back({.shape = blob.shape, .four_axes = blob.four_axes});
    sum = checksum(blob.values, sum);
    is_finite &= all_finite(blob.values);
  });
  state.history = std::move(shapes);
  weights_path = weights_of(state, path);

  const auto require = [&](bool holds, const std::string& file, const std::string& sign) {
    if (holds) return;
    throw Error(fmt::format("`{}` is damaged: {}", file, sign), "resume from an earlier snapshot");
  };
  require(state.iteration >= 0, path, fmt::format("its iteration is {}", state.iteration));
  require(!state.run || state.run->history_checksum.value_or(sum) == sum, path,
          "its history is not what was written");
  require(is_finite, path, "its history is not finite");
  const auto require_same = [&](const std::string& file, std::optional<std::uint32_t> written) {
    const std::uint32_t found = checksum_of_file(file, "weights file");
    require(written.value_or(found) == found, file,
            fmt::format("it is not the file that was written with `{}`", path));
  };
  const StoredRun run = state.run.value_or(StoredRun{});
  require_same(weights_path, run.weights_checksum);
  if (std::error_code ignored;
      run.average_checksum && fs::exists(ema_beside(weights_path), ignored))
    require_same(ema_beside(weights_path), run.average_checksum);
}

std::optional<MemoryChoices> Snapshot::memory_choices() const {
  if (!state.run || state.run->most_rows.empty()) return std::nullopt;
  return MemoryChoices{state.run->workspace_bytes, state.run->most_rows};
}

std::optional<Snapshot> newest_whole_snapshot(const std::string& prefix) {
  for (const SnapshotFiles& files : list_snapshots(prefix)) {
    if (std::error_code ignored; !fs::exists(files.state, ignored)) continue;
    try {
      return Snapshot(files.state);
    } catch (const Error& error) {
      Diagnostic fault = error.diagnostics().front();
      fault.notes.push_back(fmt::format("`--snapshot=auto` passes over `{}`", files.state));
      fault.help.clear();
      log_warning(fault);
    }
  }
  return std::nullopt;
}

void require_same_training(const Solver& solver, const Snapshot& snapshot) {
  require_same_type(solver.params(), snapshot.state, snapshot.path);
  compare_layers(solver, snapshot);
  require_history_to_fit(solver, snapshot);
  require_same_labels(solver, snapshot);
}

void resume(Solver& solver, const Snapshot& snapshot) {
  const StoredState& state = snapshot.state;
  const std::string ema = ema_beside(snapshot.weights_path);
  std::error_code ignored;
  const bool has_ema = solver.ema().is_kept() && fs::exists(ema, ignored);
  if (solver.ema().is_kept() && !has_ema)
    log_info(fmt::format("There is no {}, so the EMA starts again", ema));
  restore_weights(solver.model(), has_ema ? ema : snapshot.weights_path);
  solver.allocate(state.run ? std::optional(state.run->seed) : std::nullopt);
  if (has_ema) {
    solver.ema().restart();
    restore_weights(solver.model(), snapshot.weights_path);
  }
  restore_history(solver, snapshot.path);
  solver.set_iteration(state.iteration);
  state.run ? restore_run(solver, *state.run) : infer_run(solver);
  log_info(fmt::format("Resuming from {} at iteration {}", snapshot.path, state.iteration));
}

}  // namespace lungo

#include "train/snapshot/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "runtime/description.hpp"
#include "runtime/weight_transfer.hpp"

namespace lungo {
namespace {

// The weights that Caffe keeps a history for: each once, whether it is trained or not.
std::vector<WeightId> weights_with_history(const Graph& graph) {
  std::vector<WeightId> ids;
  std::set<WeightId> seen;
  for (const LayerWeights& layer : graph.layers) {
    for (const WeightId id : layer.weights) {
      if (seen.insert(id).second) ids.push_back(id);
    }
  }
  return ids;
}

StoredRun collect_run(Solver& solver, StoredRun run) {
  run.seed = solver.seed();
  run.recent_losses = solver.losses().remembered();
  run.solver_type = solver.params().get<std::string>("type");
  run.max_iter = solver.params().get<int>("max_iter");
  for (int index = 0; index < solver.model().size(); ++index) {
    const Net& net = solver.model().net(index);
    run.passes.push_back(net.passes());
    for (const auto& [layer, feed] : net.feeds())
      run.cursors.push_back({index, layer, feed->position()});
  }
  const MemoryChoices choices = MemoryChoices::of(solver.model());
  run.workspace_bytes = choices.workspace_bytes;
  run.most_rows = choices.most_rows;
  run.layers_with_weights = describe_layers(solver.model(), true);
  run.other_layers = describe_layers(solver.model(), false);
  return run;
}

std::uint32_t checksum_if_finite(const std::vector<StoredBlob>& history) {
  std::uint32_t sum = 0;
  for (const StoredBlob& blob : history) {
    fetch_in_chunks(blob.shape.count(), blob.fetch, [&](std::span<const float> values) {
      if (!all_finite(values)) {
        throw Error("the solver's history has overflowed, so it cannot be saved",
                    "add `clip_gradients`, and go back to an earlier snapshot");
      }
      sum = checksum(values, sum);
    });
  }
  return sum;
}

void add_changes(StoredWeights& weights, StoredWeights before) {
  for (std::size_t layer = 0; layer < weights.layers.size(); ++layer) {
    for (std::size_t i = 0; i < weights.layers[layer].blobs.size(); ++i) {
      StoredBlob& blob = weights.layers[layer].blobs[i];
      blob.diff = std::move(before.layers[layer].blobs[i].values);
      auto change = blob.diff.begin();
      fetch_in_chunks(blob.shape.count(), blob.fetch, [&](std::span<const float> values) {
        for (const float value : values) *change++ -= value;
      });
    }
  }
}

}  // namespace

std::vector<Tensor> history_of(const Solver& solver) {
  std::vector<Tensor> tensors;
  const std::vector<WeightId> ids = weights_with_history(solver.model().net().graph());
  for (int which = 0; which < solver.updater().histories(); ++which) {
    for (const WeightId id : ids) tensors.push_back(solver.updater().history(which, id));
  }
  return tensors;
}

std::vector<std::string> describe_layers(const Model& model, bool with_weights) {
  std::vector<std::string> descriptions;
  for (const LayerWeights& layer : model.net().graph().layers) {
    if (layer.shapes.empty() == with_weights) continue;
    std::string shapes;
    for (const Shape& shape : layer.shapes)
      shapes += (shapes.empty() ? ", " : " and ") + shape.str();
    descriptions.push_back(fmt::format("`{}` ({}{})", layer.name, layer.type, shapes));
  }
  return descriptions;
}

ModelDescription describe_model(const Solver& solver) {
  SolverNet tested = solver.net(solver.model().size() > 1 ? 1 : 0);
  tested.state.phase = Phase::kTest;
  return {.net = net_for_prediction(tested.params, tested.state),
          .variables = tested.variables,
          .data = describe_data(solver.net(0).layers(), tested.layers()),
          .mean = mean_image_of(tested.layers()),
          .ap_version = solver.params().get<std::string>("ap_version")};
}

void save_weights(const Solver& solver, StoredWeights weights, ModelDescription description,
                  const std::string& path, const Replaces& replaces) {
  require_writable_folder(parent_folder(path), "the snapshot folder");
  add_wiring(weights, solver.net(0).layers());
  description.iteration = solver.iteration();
  weights.description = std::move(description);
  write_weights(path, weights, replaces);
}

void write_snapshot(Solver& solver, const SnapshotFiles& files, SnapshotParts parts,
                    const Replaces& replaces) {
  StoredRun run = collect_run(solver, std::move(parts.run));
  std::vector<StoredBlob> history;
  for (const Tensor& tensor : history_of(solver))
    history.push_back(refer_to(solver.model().device(), tensor));
  run.history_checksum = checksum_if_finite(history);

  log_info("Snapshotting to binary proto file " + files.weights);
  StoredWeights weights = refer_to_weights(solver.model());
  if (parts.before) add_changes(weights, std::move(*parts.before));
  save_weights(solver, std::move(weights), parts.description, files.weights, replaces);
  run.weights_checksum = checksum_of_file(files.weights, "weights file");
  if (solver.ema().is_kept()) {
    const std::string path = ema_beside(files.weights);
    solver.ema().stand_in([&] {
      save_weights(solver, refer_to_weights(solver.model()), parts.description, path, replaces);
    });
    run.average_checksum = checksum_of_file(path, "weights file");
  }

  log_info("Snapshotting solver state to binary proto file " + files.state);
  write_state(
      files.state,
      {solver.iteration(), files.weights, std::move(history),
       solver.learning_rate().drops_at(std::max(solver.iteration() - 1, 0)), std::move(run)},
      replaces);
}

}  // namespace lungo

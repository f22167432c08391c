#include "train/guard/preflight.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "eval/scoring.hpp"
#include "runtime/description.hpp"
#include "train/snapshot/best_weights.hpp"
#include "train/snapshot/run_files.hpp"

namespace lungo {
namespace {

void warn(const Location& at, std::string message, std::string help) {
  log_warning({std::move(message), at, {}, std::move(help)});
}

void check_schedule(const Params& solver) {
  if (!solver.has("max_iter")) {
    throw Error(solver.where(), "the solver has no `max_iter`",
                "set it to the number of iterations to train for");
  }
  const int warmup = solver.get<int>("warmup_iter");
  if (warmup > 0 && warmup >= solver.get<int>("max_iter")) {
    warn(solver.where("warmup_iter"),
         fmt::format("the warm-up of {} outlasts `max_iter`, {}, so the learning rate never "
                     "reaches `base_lr`",
                     counted(warmup, "iteration"), solver.get<int>("max_iter")),
         "lower `warmup_iter`");
  }
  if (solver.get<int>("test_interval") > 0 && !solver.has("test_iter")) {
    warn(solver.where("test_interval"), "there is no `test_iter`, so nothing is tested",
         "set `test_iter` to the number of batches in a test");
  }
  if (solver.get<std::string>("lr_policy") == "multistep" && !solver.has("stepvalue")) {
    warn(solver.where("lr_policy"),
         "there is no `stepvalue`, so the `multistep` learning rate never drops",
         "add a `stepvalue` for each drop, or use `step` with `stepsize`");
  }
}

void check_something_learns(const Solver& solver) {
  for (const Node& node : solver.model().net().graph().nodes) {
    if (std::ranges::count(node.wants_weight_gradient, true) > 0) return;
  }
  warn(solver.net(0).params.where(), "nothing can learn: no loss reaches a weight that is trained",
       "check `lr_mult`, `propagate_down` and the loss layer's bottoms");
}

void check_batch_statistics(const Solver& solver, int index) {
  constexpr Index kLeastBatch = 4;
  const Net& net = solver.model().net(index);
  const auto norm = std::ranges::find_if(net.graph().nodes, [](const Node& node) {
    return node.declaration.normalizes && !node.declaration.samples_apart;
  });
  if (norm == net.graph().nodes.end()) return;
  if (index > 0) {
    return warn(
        norm->where,
        fmt::format("layer `{}` tests with the statistics of each batch, so a record's score "
                    "depends on its neighbours",
                    norm->name),
        "remove `use_global_stats: false`, which leaves the choice to the phase");
  }
  const Index samples =
      net.micro_batches().rows(net.batch()) *
      (solver.params().get<bool>("sync_batch_norm") ? solver.process_group().workers() : 1);
  if (samples >= kLeastBatch) return;
  warn(
      norm->where,
      fmt::format("layer `{}` takes its statistics from {}, so tests may score well below training",
                  norm->name, counted(samples, "sample")),
      "raise `batch_size`, freeze trained statistics with `use_global_stats: true`, or with "
      "several workers set `sync_batch_norm: true`");
}

void check_test_length(const Solver& solver, int net) {
  for (const Node& node : solver.model().net(net).graph().nodes) {
    const SourceLayer* layer = node.declaration.source;
    if (layer == nullptr) continue;
    const Index records = layer->source().dataset->size();
    const Index batch = layer->source().batch_size;
    const Index tested = solver.net(net).test_iterations * batch;
    if (std::abs(tested - records) <= batch) continue;
    return warn(
        solver.params().where("test_iter", net - 1),
        fmt::format("a test reads {}, but layer `{}` has {}", counted(tested, "record"), node.name,
                    records),
        fmt::format("make `test_iter` {}; in a solver of the zoo, pass `--set=test_records={}`",
                    divide_up(records, batch), records));
  }
}

void check_scoring(const Solver& solver) {
  scoring_options_in(solver.params());
  static_cast<void>(BestWeights(solver));
  if (solver.params().get<std::string>("eval_type") != "detection") return;
  for (int net = 1; net < solver.model().size(); ++net) {
    const Graph& graph = solver.model().net(net).graph();
    if (std::ranges::any_of(graph.outputs, [&](ValueId id) { return is_evaluated(graph, id); }))
      continue;
    warn(solver.params().where("eval_type"),
         fmt::format("test net #{} ends in no DetectionEvaluate layer, so it has no mAP", net - 1),
         "add one, with the detections and the labels as its bottoms");
  }
}

void check_disk_space(const Solver& solver, const std::string& folder) {
  const Index copies =
      1 + solver.updater().histories() + (solver.params().get<float>("average_decay") > 0 ? 1 : 0);
  const Index bytes = copies * solver.model().weights().floats() * kFloatBytes;
  const Index free = free_bytes_for(folder).value_or(bytes);
  if (free >= bytes) return;
  warn(solver.params().where("snapshot_prefix"),
       fmt::format("a snapshot takes {}, and the disk of `{}` has {} free", format_bytes(bytes),
                   folder, format_bytes(free)),
       "free some space, or choose another `snapshot_prefix`");
}

// So that a run cannot fail at its end.
void check_snapshot_settings(const Solver& solver) {
  const Params& params = solver.params();
  if (!solver.process_group().leads()) return;
  if (saves_weights(params)) {
    const std::string folder = parent_folder(snapshot_prefix_of(params));
    require_creatable_folder(folder, "the snapshot folder", params.where("snapshot_prefix"));
    check_disk_space(solver, folder);
  }
  if (params.get<std::string>("snapshot_format") == "HDF5") {
    warn(params.where("snapshot_format"),
         "snapshots are written as .caffemodel and .solverstate, not as HDF5",
         "remove `snapshot_format`");
  }
}

void check_test_data(const Solver& solver, int net) {
  require_same_classes(solver.net(0).layers(), solver.net(net).layers());
  require_same_pixel_range(stored_pixel_range(solver.net(0).layers()),
                           database_of(solver.net(0).layers()), solver.net(net).layers());
  if (solver.params().get<bool>("test_each_record_once"))
    require_last_batch_to_fit(solver.model().net(net).whole_graph());
}

class FirstWeights {
 public:
  FirstWeights(const Solver& solver, const MatchedWeights& start)
      : solver_(solver), start_(start) {}

  // Statistics that nothing has gathered are zeros, and dividing by them wrecks the first step.
  void require_frozen_statistics() const {
    std::set<WeightId> gathered;
    std::vector<const LayerWeights*> frozen;
    for (const LayerWeights& layer : solver_.model().net().graph().layers) {
      layer.is_frozen_norm ? frozen.push_back(&layer)
                           : gathered.insert(layer.weights.begin(), layer.weights.end());
    }
    std::erase_if(frozen, [&](const LayerWeights* layer) {
      const std::vector<float>& weight = values_of(layer->weights[2]);
      return gathered.contains(layer->weights[2]) || (!weight.empty() && weight[0] != 0);
    });
    if (frozen.empty()) return;
    const Error error("it trains with frozen statistics, but none were loaded",
                      "start from `--weights` that hold them, or remove `use_global_stats: true`");
    const Error blamed(blame_layer(error, frozen[0]->name, frozen[0]->where));
    if (frozen.size() == 1) throw Error(blamed);
    throw blamed.with_note("the same goes for " + counted(std::ssize(frozen) - 1, "more layer"));
  }

  // One such layer learns well enough. In a stack, every unit of a layer stays like the others.
  void check_symmetry() const {
    std::vector<Location> constant;
    bool any_differs = false;
    for (const LayerWeights& layer : solver_.model().net().graph().layers) {
      if (!layer.has_filters) continue;
      const Filler& filler = solver_.model().weights()[layer.weights[0]].declared.filler;
      constant.push_back(filler.where());
      any_differs |= !filler.is_constant() || !values_of(layer.weights[0]).empty();
    }
    if (any_differs || constant.size() < 2) return;
    warn(constant[0],
         "every Convolution and InnerProduct starts from a constant, so the net cannot learn",
         "give each a `weight_filler { type: \"msra\" }`, or start from `--weights`");
  }

  void check_test_nets() const {
    std::set<WeightId> known;
    for (int net = 0; net < solver_.model().size(); ++net) {
      for_each_layer(net, [&](const Params& params, const LayerWeights& layer) {
        bool is_stray = false;
        for (const WeightId id : layer.weights)
          is_stray |= known.insert(id).second && values_of(id).empty();
        if (net == 0 || !is_stray || (!layer.is_frozen_norm && is_meant_to_be_fixed(params)))
          return;
        warn(layer.where,
             fmt::format(
                 "layer `{}` of test net #{} has weights that are neither trained nor loaded",
                 layer.name, net - 1),
             "give it the name of its layer in the training net, or load its weights");
      });
    }
  }

 private:
  static bool is_meant_to_be_fixed(const Params& layer) {
    const std::vector<Params> specs = layer.children("param");
    return !specs.empty() && std::ranges::all_of(specs, [](const Params& spec) {
      return spec.get<float>("lr_mult") == 0;
    });
  }

  // Empty for a weight that its filler makes.
  const std::vector<float>& values_of(WeightId id) const {
    const auto loaded = start_.values.find(id);
    return loaded != start_.values.end() ? loaded->second : solver_.model().weights()[id].given;
  }

  template <typename Visit>
  void for_each_layer(int net, const Visit& visit) const {
    const std::vector<Params> written = solver_.net(net).layers();
    const std::vector<LayerWeights>& built = solver_.model().net(net).graph().layers;
    LUNGO_CHECK(written.size() == built.size());
    for (std::size_t i = 0; i < built.size(); ++i) visit(written[i], built[i]);
  }

  const Solver& solver_;
  const MatchedWeights& start_;
};

}  // namespace

void check_settings(const Solver& solver) {
  check_schedule(solver.params());
  check_something_learns(solver);
  check_scoring(solver);
  check_batch_statistics(solver, 0);
  for (int net = 1; net < solver.model().size(); ++net) {
    check_batch_statistics(solver, net);
    check_test_length(solver, net);
    check_test_data(solver, net);
  }
  check_snapshot_settings(solver);
}

void check_first_weights(const Solver& solver, const MatchedWeights& start) {
  const FirstWeights weights(solver, start);
  weights.require_frozen_statistics();
  weights.check_symmetry();
  weights.check_test_nets();
}

}  // namespace lungo

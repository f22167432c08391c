#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "flags.hpp"
#include "net_flags.hpp"
#include "table.hpp"
#include "train/training.hpp"

namespace lungo::tool {
namespace {

// A shared weight counts once, and BatchNorm's statistics do not count.
Index learnable_values(const Graph& graph, const Weights& weights) {
  std::set<WeightId> seen;
  Index count = 0;
  for (const LayerWeights& layer : graph.layers) {
    for (const WeightId id : layer.weights) {
      if (seen.insert(id).second && !weights[id].declared.is_statistic)
        count += weights[id].shape().count();
    }
  }
  return count;
}

double total_flops(const Graph& graph) {
  double flops = 0;
  for (const Node& node : graph.nodes) flops += node.declaration.flops;
  return flops;
}

void print_layers(const Graph& graph, const Weights& weights) {
  std::vector<std::vector<std::string>> rows = {{"Layer", "Runs as", "Tops", "Weights", "FLOPs"}};
  for (const Node& node : graph.nodes) {
    std::string tops;
    for (const ValueId id : node.outputs) {
      const Value& value = graph.values[id];
      tops += (tops.empty() ? "" : ", ") + std::string(value.depends_on_data ? "up to " : "") +
              value.shape.str() + (value.type == DataType::kBf16 ? " bf16" : "");
    }
    double values = 0;
    for (const WeightId id : node.weights) {
      if (!weights[id].declared.is_statistic)
        values += static_cast<double>(weights[id].shape().count());
    }
    const auto amount = [](double count) { return count > 0 ? format_count(count) : ""; };
    rows.push_back({node.name, node.type, tops, amount(values), amount(node.declaration.flops)});
  }
  print_table(rows, 3);
}

// They wait for a GPU, so each is worth knowing of.
void print_host_copies(const Graph& graph) {
  std::vector<std::vector<std::string>> rows = {
      {"Copied between a GPU and the host", "Values in a pass, at most"}};
  for (const Node& node : graph.nodes) {
    const auto values = static_cast<double>(node.declaration.host_values);
    if (values > 0) rows.push_back({fmt::format("  {}", node.name), format_count(values)});
  }
  if (rows.size() == 1) return;
  print_table(rows, 1);
  fmt::print("\n");
}

Index host_values(const Graph& graph) {
  Index values = 0;
  for (const Node& node : graph.nodes) values += node.declaration.host_values;
  return values;
}

// People check on a small machine what they will train on a large one.
MemoryUse plan_memory(Subject& subject) {
  const Overhead overhead =
      subject.solver ? subject.solver->overhead() : Overhead::of(subject.model());
  try {
    return subject.fit_memory();
  } catch (const DoesNotFit& error) {
    if (memory_limit() || flag_was_given("card_memory")) throw;
    log_warning(error.diagnostics().front());
    return {subject.model(), overhead};
  }
}

void run_check(const Arguments& arguments) {
  Subject subject(arguments, Phase::kTest);
  const std::vector<std::string>& files = subject.weights;
  if (subject.solver) {
    check_training(*subject.solver, {files, chosen_mismatch()});
  } else if (!files.empty()) {
    log_report(match_weights(subject.model(), files, chosen_mismatch()).report);
  }
  const MemoryUse use = plan_memory(subject);
  const Graph& graph = subject.net().whole_graph();
  const Weights& weights = subject.model().weights();

  if (FLAGS_json) {
    nlohmann::json blobs = nlohmann::json::object();
    for (const auto& [name, id] : graph.blobs) blobs[name] = graph.values[id].shape.dims();
    nlohmann::ordered_json result = {{"learnable", learnable_values(graph, weights)},
                                     {"flops", total_flops(graph)},
                                     {"memory_bytes", use.total()},
                                     {"host_values", host_values(graph)}};
    result["blobs"] = blobs;
    return print_json(result);
  }
  print_layers(graph, weights);
  fmt::print("\nLearnable values: {}\nFLOPs in a forward pass: {}\n\n",
             learnable_values(graph, weights), format_count(total_flops(graph)));
  print_host_copies(graph);
  for (const std::string& line : memory_table(subject.model(), use)) fmt::print("{}\n", line);
}

const RegisterVerb kCheck(
    {.name = "check",
     .summary = "Finds faults, and shows shapes, FLOPs and memory, without running the net.",
     .synopsis = "RUN | MODEL_FILE | --model=FILE | --solver=FILE [--weights=FILE] [--phase=TRAIN] "
                 "[--card_memory=8GiB]",
     .example = "lungo check --solver=solver.prototxt",
     .flags = with_net_flags({"model", "solver", "weights", "reinit_mismatched", "phase",
                              "card_memory"}),
     .max_arguments = 1,
     .run = run_check});

}  // namespace
}  // namespace lungo::tool

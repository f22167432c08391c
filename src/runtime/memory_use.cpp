#include "runtime/memory_use.hpp"

#include <algorithm>
#include <set>

#include "base/table.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "data/annotated_dataset.hpp"
#include "device/alignment.hpp"

namespace lungo {
namespace {

Index canvases_of(const Graph& graph) {
  Index most = 1;
  for (const Node& node : graph.nodes) {
    const SourceLayer* layer = node.declaration.source;
    if (layer == nullptr) continue;
    if (const auto* dataset = dynamic_cast<const AnnotatedDataset*>(layer->source().dataset.get()))
      most = std::max(most, dataset->canvases());
  }
  return most;
}

// A library compiles kernels for each size of image, or of a padded list of RoIs, and for a last
// batch that is short. Lungo's own convolvers compile nothing.
Index kernels_of(const Net& net) {
  constexpr Index kSizesOfRoiLists = 8;
  const Graph& graph = net.graph();
  const Index canvases = std::max<Index>(canvases_of(graph), 2);
  std::set<std::pair<std::vector<Index>, std::vector<Index>>> seen;
  Index kernels = 0;
  for (const Node& node : graph.nodes) {
    if (!node.declaration.kernel_compiles) continue;
    const Value& input = graph.values[node.inputs[0]];
    if (!seen.emplace(input.shape.dims(), node.declaration.weights[0].shape.dims()).second)
      continue;
    const bool has_images = input.shape[0] == net.micro_batches().rows(net.batch());
    const Index sizes = has_images ? canvases : kSizesOfRoiLists;
    kernels += (node.runs_backward ? 3 : 1) * (input.depends_on_data ? sizes : 1);
  }
  return kernels;
}

Index loading_bytes(const Graph& graph, const Backend& device) {
  Index bytes = 0;
  for (const Node& node : graph.nodes) {
    const SourceLayer* layer = node.declaration.source;
    if (layer == nullptr) continue;
    bytes += device.is_gpu() ? Feed::gpu_bytes(layer->source())
                             : Feed::host_bytes(layer->source(), device.threads());
  }
  return bytes;
}

// Each layer's weights with all that goes with them, and its buffers that are alive at the peak.
std::vector<std::pair<Index, std::string>> consumers(const Model& model, const MemoryUse& use) {
  const Net& net = model.largest_net();
  const Plan& plan = net.plan();
  const std::vector<Index> live = live_floats(plan);
  const auto peak = static_cast<int>(std::ranges::max_element(live) - live.begin());
  std::map<std::string, Index> bytes;
  for (const Buffer& buffer : plan.buffers) {
    const int first = buffer.first_step + (buffer.continues == kNoBuffer ? 0 : 1);
    if (buffer.kept || (first <= peak && peak <= buffer.last_step))
      bytes[net.graph().nodes[plan.steps[buffer.first_step].node].name] +=
          buffer.floats * kFloatBytes;
  }
  const Index copies = use.gradients > 0 ? 2 + use.solver / use.gradients : 1;
  for (WeightId id = 0; id < model.weights().size(); ++id) {
    const Weight& weight = model.weights()[id];
    bytes[weight.layer] += (weight.trained ? copies : 1) * weight.shape().count() * kFloatBytes;
  }
  std::vector<std::pair<Index, std::string>> sorted;
  sorted.reserve(bytes.size());
  for (const auto& [name, size] : bytes) sorted.emplace_back(size, name);
  std::ranges::sort(sorted, std::greater());
  return sorted;
}

}  // namespace

Overhead Overhead::of(const Model& model, Index solver_bytes) {
  return {model.device().memory_room(), solver_bytes};
}

MemoryUse::MemoryUse(const Model& model, const Overhead& overhead)
    : program(overhead.room.held + overhead.room.for_libraries),
      weights(model.weights().floats() * kFloatBytes),
      gradients(model.weights().trained_floats() * kFloatBytes),
      solver(overhead.solver_bytes),
      arena(model.arena_floats() * kFloatBytes) {
  for (int index = 0; index < model.size(); ++index) {
    const Net& net = model.net(index);
    program += overhead.room.for_each_kernel * kernels_of(net);
    kept += net.plan().kept_floats * kFloatBytes;
    loading += loading_bytes(net.graph(), model.device());
  }
  for (WeightId id = 0; id < model.weights().size() && !model.device().is_gpu(); ++id)
    largest_blob = std::max(largest_blob, model.weights()[id].shape().count() * kFloatBytes);
}

std::vector<std::string> memory_table(const Model& model, const MemoryUse& use) {
  constexpr std::size_t kMostLayers = 5;
  std::vector<std::vector<std::string>> rows = {{"Memory", format_bytes(use.total())}};
  const auto add = [&](const std::string& what, Index bytes) {
    if (bytes > 0) rows.push_back({"  " + what, format_bytes(bytes)});
  };
  add("the program and its libraries", use.program);
  add("weights", use.weights);
  add("their gradients", use.gradients);
  add("solver history", use.solver);
  add("activations and workspaces", use.arena);
  add("inputs and outputs", use.kept);
  add("loading data", use.loading);
  add("reading the weights", use.total() - use.beside_arena() - use.arena);

  rows.push_back({"Of that, most goes to", ""});
  const auto layers = consumers(model, use);
  for (std::size_t i = 0; i < std::min(layers.size(), kMostLayers); ++i)
    add(visible(layers[i].second), layers[i].first);
  return table_lines(rows, 1);
}

}  // namespace lungo

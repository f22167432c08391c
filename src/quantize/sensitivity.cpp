#include "quantize/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/progress.hpp"
#include "quantize/trial.hpp"

namespace lungo::quantize {
namespace {

using deploy::DeployedLayer;
constexpr Index kSamplesToRankBy = 8;

using Outputs = std::map<std::size_t, std::vector<float>>;

// For each layer, how often the net has chosen among its values before it, as it chooses regions.
// Past a choice, two candidates' outputs no longer line up.
std::vector<int> stages_of(const deploy::DeployedNet& net) {
  std::vector<int> of_values(net.graph.values.size());
  std::vector<int> of_layers;
  for (const DeployedLayer& layer : net.layers) {
    int stage = 0;
    for (const ValueId id : layer.node.inputs) stage = std::max(stage, of_values[id]);
    if (!layer.node.inputs.empty() &&
        std::ranges::any_of(layer.node.declaration.outputs, &Declaration::Output::depends_on_data))
      ++stage;
    for (const ValueId id : layer.node.outputs) of_values[id] = stage;
    of_layers.push_back(stage);
  }
  return of_layers;
}

// The layers with filters that no more filters of their stage follow.
LayerSet heads_of(const deploy::DeployedNet& net, const std::vector<int>& stages) {
  std::set<std::pair<ValueId, int>> reaching_filters;
  LayerSet heads;
  for (std::size_t i = net.layers.size(); i-- > 0;) {
    const Node& node = net.layers[i].node;
    const bool reaches = std::ranges::any_of(node.outputs, [&](ValueId id) {
      return reaching_filters.contains({id, stages[i]});
    });
    if (node.declaration.filter_axis && !reaches) heads.insert(i);
    if (!node.declaration.filter_axis && !reaches) continue;
    for (const ValueId id : node.inputs) reaching_filters.emplace(id, stages[i]);
  }
  return heads;
}

// As a share of the variance.
double noise_in(const std::vector<float>& found, const std::vector<float>& expected) {
  if (found.size() != expected.size() || found.empty()) return 0;
  const double mean =
      std::accumulate(expected.begin(), expected.end(), 0.0) / static_cast<double>(expected.size());
  double noise = 0;
  double signal = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    noise += std::pow(found[i] - expected[i], 2);
    signal += std::pow(expected[i] - mean, 2);
  }
  return signal > 0 ? noise / signal : 0;
}

}  // namespace

std::vector<Sensitivity> sensitivities(const Twins& twins, const std::string& database,
                                       Backend& cpu) {
  const std::vector<int> stages = stages_of(twins.folded());
  std::map<std::uint64_t, std::size_t> heads;
  for (const std::size_t head : heads_of(twins.folded(), stages))
    heads[twins.identity_of(head)] = head;
  const auto outputs_with = [&](const LayerSet& quantized) {
    Outputs outputs;
    Trial(twins.with(quantized), database, twins.folded().request.options, cpu)
        .watch(kSamplesToRankBy, [&](const Node& node, ValueId /*id*/, const Tensor& tensor) {
          if (!heads.contains(node.identity)) return;
          std::vector<float>& all = outputs[heads[node.identity]];
          for_each_stretch(tensor,
                           [&](auto some) { all.insert(all.end(), some.begin(), some.end()); });
        });
    return outputs;
  };

  const Outputs expected = outputs_with({});
  const LayerSet layers = twins.made();
  Progress progress("Ranking", "layers", std::ssize(layers));
  std::vector<Sensitivity> ranked;
  for (const std::size_t layer : layers) {
    double noise = 0;
    for (const auto& [head, found] : outputs_with({layer})) {
      if (stages[head] == stages[layer]) noise += noise_in(found, expected.at(head));
    }
    ranked.push_back({layer, std::isnan(noise) ? INFINITY : noise});
    progress.update(std::ssize(ranked));
  }
  std::ranges::stable_sort(ranked, std::greater(), &Sensitivity::noise);
  return ranked;
}

}  // namespace lungo::quantize

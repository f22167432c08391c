// Holds a written pair to the net that it came from.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/temporary_folder.hpp"
#include "export/caffe_pair.hpp"
#include "format/prototxt.hpp"

namespace lungo::deploy {
namespace {

constexpr double kTolerance = 1e-3;

// Rounding can change which boxes survive, so what they are chosen from is compared instead.
std::vector<std::string> steady_blobs(const DeployedNet& net) {
  const auto varies = [&](ValueId id) { return net.graph.values[id].depends_on_data; };
  std::set<ValueId> ids(net.outputs.begin(), net.outputs.end());
  for (const DeployedLayer& layer : net.layers) {
    if (varies(layer.node.outputs[0]))
      ids.insert(layer.node.inputs.begin(), layer.node.inputs.end());
  }
  std::vector<std::string> names;
  for (const ValueId id : ids) {
    if (!varies(id) && net.graph.blobs.at(net.name(id)) == id) names.push_back(net.name(id));
  }
  return names;
}

std::map<std::string, Array> noise_for(const Graph& graph) {
  std::map<std::string, Array> inputs;
  for (const auto& [name, id] : graph.inputs) {
    const Shape& shape = graph.values[id].shape;
    Array& input = inputs[name] = {shape, std::vector<float>(shape.count())};
    const Random random(id);
    for (Index i = 0; i < shape.count(); ++i) input.values[i] = random.uniform(i);
  }
  return inputs;
}

double difference(const Array& expected, const Array& got) {
  if (expected.shape != got.shape) return INFINITY;
  double largest = 1;
  double worst = 0;
  for (std::size_t i = 0; i < got.values.size(); ++i) {
    if (!std::isfinite(expected.values[i])) continue;
    if (!std::isfinite(got.values[i])) return INFINITY;
    largest = std::max<double>(largest, std::abs(expected.values[i]));
    worst = std::max<double>(worst, std::abs(expected.values[i] - got.values[i]));
  }
  return worst / largest;
}

}  // namespace

double check_agreement(const DeployedNet& net, const CaffePair& pair, Backend& cpu) {
  NetOptions options = net.request.options;
  options.keep = steady_blobs(net);
  std::map<std::string, Array> inputs = noise_for(net.graph);
  const Blobs expected = NetRunner(net.request.net, options, net.request.weights, cpu).run(inputs);

  const TemporaryFolder folder;
  const std::string weights = folder.path() + "/deploy.caffemodel";
  write_weights(weights, pair.weights);
  std::erase_if(inputs, [&](const auto& input) {
    return std::ranges::count(net.inputs, net.graph.inputs.at(input.first)) == 0;
  });
  const Params written = PrototxtReader().parse_net(pair.prototxt, "deploy.prototxt");
  const Blobs got = NetRunner(written, {.keep = options.keep}, {weights}, cpu).run(inputs);

  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    worst = std::max(worst, difference(expected[i].second, got[i].second));
    if (worst <= kTolerance) continue;
    throw Error(fmt::format("the exported net would differ from this one in `{}`, by {:.2g}",
                            expected[i].first, worst),
                "export without `--fold_batch_norm`, or end the net earlier with `--blobs`");
  }
  return worst;
}

}  // namespace lungo::deploy

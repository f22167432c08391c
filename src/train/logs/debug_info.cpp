#include "train/logs/debug_info.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/log.hpp"
#include "base/text.hpp"

namespace lungo {
namespace {

double mean_size(const std::vector<float>& values) {
  double sum = 0;
  for (const float value : values) sum += std::abs(value);
  return values.empty() ? 0 : sum / static_cast<double>(values.size());
}

}  // namespace

void log_debug_info(Model& model) {
  Net& net = model.net();
  const auto on_host = [&](const Tensor& tensor) {
    return model.device().to_host(tensor.data, tensor ? tensor.count() : 0);
  };
  for (const Node& node : net.graph().nodes) {
    const std::string layer = visible(node.name);
    for (const ValueId id : node.outputs) {
      const Value& value = net.graph().values[id];
      if (!value.kept) continue;
      log_info(fmt::format("    Layer {}, top blob {} data: {:g}; diff: {:g}", layer,
                           visible(value.name), mean_size(net.read(id).values),
                           mean_size(net.read_gradient(id).values)));
    }
    for (std::size_t i = 0; i < node.weights.size(); ++i) {
      log_info(fmt::format("    Layer {}, param blob {} data: {:g}; diff: {:g}", layer, i,
                           mean_size(on_host(model.weights().value(node.weights[i]))),
                           mean_size(on_host(model.weights().gradient(node.weights[i])))));
    }
  }
}

}  // namespace lungo

#include "export/deployed_net.hpp"

#include <algorithm>
#include <set>

#include "base/log.hpp"

namespace lungo::deploy {
namespace {

using Shapes = std::map<std::string, Shape>;

Shapes shapes_for(const ImageInput& input, int channels) {
  Shapes shapes;
  try {
    for (const auto& [name, array] : input.prepare(plain_image(input, channels, 0)).inputs)
      shapes[name] = array.shape;
  } catch (const Error& error) {
    Diagnostic fault = error.diagnostics()[0];
    fault.message = "an image could not be prepared for the net: " + fault.message;
    throw Error({fault});
  }
  return shapes;
}

// The first is the likeliest. Without its LMDB, a Data layer may not say whether images are grey.
std::vector<Shapes> possible_shapes(const ImageInput& input) {
  if (!input.size())
    throw Error("the net does not say how large its images are", "give `--resize=WxH`");
  std::vector<Shapes> choices;
  for (const int channels : {3, 1}) {
    if (input.channels() == 0 || input.channels() == channels)
      choices.push_back(shapes_for(input, channels));
  }
  return choices;
}

bool stands_for(const Node& node, const Params& layer) {
  return node.name == layer.get<std::string>("name") && node.where.line == layer.where().line &&
         node.where.column == layer.where().column && node.where.file == layer.where().file;
}

std::vector<DeployedLayer> layers_of(const DeployedNet& net, const MatchedWeights& weights) {
  std::vector<DeployedLayer> layers;
  for (const Params& params : net.request.net.children("layer")) {
    if (layers.size() == net.graph.nodes.size()) break;
    const Node& node = net.graph.nodes[layers.size()];
    if (!stands_for(node, params) || !net.request.options.state.includes(params)) continue;
    StoredLayer stored{node.name, node.type};
    for (std::size_t i = 0; i < node.weights.size(); ++i)
      stored.blobs.push_back(
          {node.declaration.weights[i].shape, weights.values.at(node.weights[i])});
    layers.push_back({params, node, std::move(stored)});
  }
  LUNGO_CHECK(layers.size() == net.graph.nodes.size());
  return layers;
}

void keep_what_is_needed(DeployedNet& net, std::vector<DeployedLayer> layers) {
  std::set<ValueId> needed(net.outputs.begin(), net.outputs.end());
  const auto is_needed = [&](ValueId id) { return needed.contains(id); };
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    const Node& node = layer->node;
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    if (node.declaration.outputs[0].set_by_caller) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    net.layers.push_back(std::move(*layer));
  }
  std::ranges::reverse(net.layers);
  for (const auto& [name, id] : net.graph.inputs) {
    if (is_needed(id)) net.inputs.push_back(id);
  }
  std::ranges::sort(net.inputs);
}

// Gives the net its graph and its outputs, and returns all its layers.
std::vector<DeployedLayer> build(DeployedNet& net, Backend& cpu) {
  const Request& request = net.request;
  NetOptions unfused = request.options;
  unfused.optimize = false;
  Model model(cpu);
  const Net& built = model.add(request.net, unfused);
  const MatchedWeights weights = match_weights(model, request.weights);
  require_all_loaded(weights.report, request.weights);
  log_report(weights.report);

  net.graph = built.graph();
  for (const ValueId id : wanted_blobs(built, request.options.keep)) {
    if (std::ranges::count(net.outputs, id) == 0) net.outputs.push_back(id);
  }
  if (net.outputs.empty())
    throw Error(request.net.where(), "the net has no output", "name a blob in `--blobs`");
  return layers_of(net, weights);
}

void load_with(DeployedNet& net, const Shapes& shapes, Backend& cpu) {
  net.request.options.input_shapes = shapes;
  keep_what_is_needed(net, build(net, cpu));
}

}  // namespace

Image plain_image(const ImageInput& input, int channels, std::uint8_t shade) {
  Image image(input.size()->width, input.size()->height, channels);
  std::ranges::fill(image.pixels, shade);
  return image;
}

DeployedNet load_as_tested(const Request& request, Backend& cpu) {
  DeployedNet net{request};
  net.layers = build(net, cpu);
  return net;
}

DeployedNet load(const Request& request, Backend& cpu) {
  DeployedNet net{request};
  const std::vector<NetInput> inputs = require_inputs_of(request.net, request.options.state);
  const auto has_shape = [](const NetInput& input) { return input.shape.has_value(); };
  if (!request.preprocess && !request.images.size && std::ranges::all_of(inputs, has_shape)) {
    load_with(net, {}, cpu);
    return net;
  }
  std::optional<Error> first_fault;
  for (const Shapes& shapes :
       possible_shapes(net.images.emplace(inputs, request.data, request.images))) {
    try {
      load_with(net, shapes, cpu);
      return net;
    } catch (const Error& fault) {
      if (first_fault) {
        throw first_fault->with_note("that is for colour images; for grey ones, " +
                                     fault.diagnostics()[0].message);
      }
      first_fault = fault;
    }
  }
  throw Error(*first_fault);
}

}  // namespace lungo::deploy

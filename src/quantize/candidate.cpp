#include "quantize/candidate.hpp"

#include <fmt/core.h>

#include "export/folding.hpp"
#include "format/portable_net.hpp"
#include "format/prototxt.hpp"
#include "format/prototxt/tree.hpp"
#include "layer/registry.hpp"
#include "quantize/rounding.hpp"

namespace lungo::quantize {
namespace {

using deploy::DeployedLayer;
using prototxt::Kind;
using prototxt::Message;

// With fewer weights in a filter, int8 saves neither time nor room. Nets' first layers and
// depthwise ones are such, and are also those that rounding hurts most.
constexpr Index kFewestWeightsInFilter = 32;

bool is_worth_rounding(const DeployedLayer& layer) {
  return layer.node.declaration.filter_axis &&
         layer.stored.blobs[0].shape.count(1) >= kFewestWeightsInFilter;
}

bool can_compute_in_int8(const DeployedLayer& layer) {
  const std::vector<Shape>& inputs = layer.node.declaration.inputs;
  return is_worth_rounding(layer) && layer.node.type == "Convolution" && inputs.size() == 1 &&
         inputs[0].rank() == 4 && inputs[0][1] == layer.stored.blobs[0].shape[1];
}

Shape dilation_of(const Params& layer) {
  const std::vector<Index> given = layer.child("convolution_param").list<Index>("dilation");
  return given.empty() ? Shape{1, 1} : Shape{given.front(), given.back()};
}

void set(Message& message, const std::string& field, Kind kind, const std::string& text) {
  message.take(field);
  message.fields.push_back(prototxt::make_field(field, kind, text, {}));
}

void add_bias_term(Message& layer, const std::string& type) {
  const std::string& name = layer_registry().at(type).type.options.at(0);
  Message options = layer.take(name).at(0).as_message();
  set(options, "bias_term", Kind::kWord, "true");
  layer.fields.push_back(prototxt::make_field(name, std::move(options)));
}

// Through text, since only the reader checks a message.
Params checked(Message layer) {
  auto net = std::make_shared<Message>();
  net->fields.push_back(prototxt::make_field("layer", std::move(layer)));
  return PrototxtReader().parse_net(to_prototxt(Params(net))).children("layer").at(0);
}

// Layers that shared their filters may now differ.
Params with_folding(const DeployedLayer& layer, const deploy::DeployedNet& net) {
  Message message = layer.params.message();
  for (const char* field : {"param", "blobs"}) message.take(field);
  if (layer.node.outputs.size() == 1)
    set(message, "top", Kind::kString, net.name(layer.node.outputs[0]));
  if (layer.stored.blobs.size() > layer.node.weights.size())
    add_bias_term(message, layer.node.type);
  return checked(std::move(message));
}

Params in_int8(const DeployedLayer& layer, const Quantization& input) {
  Message message = layer.params.message();
  add_bias_term(message, layer.node.type);
  set(message, "type", Kind::kString, kQuantizedType);
  Message& options = message.ensure("quantized_convolution_param", {});
  set(options, "input_scale", Kind::kNumber, fmt::format("{}", input.scale));
  set(options, "input_zero_point", Kind::kNumber, fmt::format("{}", input.zero_point));
  return checked(std::move(message));
}

}  // namespace

Twins::Twins(const deploy::Request& request, Backend& cpu)
    : folded_(deploy::load_as_tested(request, cpu)) {
  deploy::fold_batch_norms(folded_, cpu);
  std::map<std::string, int> times_named;
  for (DeployedLayer& layer : folded_.layers) {
    if (layer.node.declaration.filter_axis) layer.params = with_folding(layer, folded_);
    identities_.push_back(identify(layer.node.name, times_named[layer.node.name]++));
  }
}

Calibration Twins::empty_calibration() const {
  Calibration inputs;
  for (std::size_t i = 0; i < folded_.layers.size(); ++i) {
    if (!can_compute_in_int8(folded_.layers[i])) continue;
    const Shape& filters = folded_.layers[i].stored.blobs[0].shape;
    inputs.emplace(i, InputStatistics{{}, {filters, dilation_of(folded_.layers[i].params)}});
  }
  return inputs;
}

void Twins::make(const Calibration& inputs) {
  for (std::size_t i = 0; i < folded_.layers.size(); ++i) {
    const DeployedLayer& layer = folded_.layers[i];
    if (!is_worth_rounding(layer)) continue;
    Twin twin{layer.params, layer.stored};
    if (const auto input = inputs.find(i);
        input != inputs.end() && !input->second.windows.is_empty()) {
      if (!input->second.values.is_finite()) {
        throw Error(blame_layer(Error("its bottom has values that are not finite",
                                      "check the data, and use weights from before any divergence"),
                                layer.node.name, layer.node.where));
      }
      twin = {in_int8(layer, input->second.values.best_quantization()),
              {layer.node.name, kQuantizedType,
               quantized_blobs(layer.stored.blobs, input->second.windows)}};
    } else {
      twin.stored.blobs[0] = rounded_to_bytes(layer.stored.blobs[0]);
    }
    twins_.emplace(i, std::move(twin));
  }
}

LayerSet Twins::made() const {
  LayerSet found;
  for (const auto& entry : twins_) found.insert(entry.first);
  return found;
}

Candidate Twins::with(const LayerSet& quantized) const {
  const deploy::Request& request = folded_.request;
  std::vector<Params> layers;
  StoredWeights weights{.net_name = folded_.graph.name, .by_lungo = true};
  for (std::size_t i = 0; i < folded_.layers.size(); ++i) {
    layers.push_back(quantized.contains(i) ? twins_.at(i).params : folded_.layers[i].params);
    weights.layers.push_back(quantized.contains(i) ? twins_.at(i).stored
                                                   : folded_.layers[i].stored);
  }
  // A loss that only trains still tells what a classifier's scores mean.
  for (const Params& layer : request.net.children("layer")) {
    if (!request.options.state.includes(layer)) layers.push_back(layer);
  }
  return {with_layers(request.net, layers), std::move(weights)};
}

}  // namespace lungo::quantize

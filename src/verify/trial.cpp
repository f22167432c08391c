#include "verify/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "format/prototxt.hpp"

namespace lungo::verify {
namespace {

constexpr int kPasses = 2;

std::string input_name(int index) {
  return fmt::format("x{}", index);
}

Random fork_by_name(Random random, const std::string& name) {
  for (const char letter : name) random = random.fork(static_cast<unsigned char>(letter));
  return random;
}

// Of a size that keeps a deep net's values near 1.
std::vector<float> weight_values(const Weight& weight, Random random) {
  const Shape& shape = weight.shape();
  if (weight.declared.is_statistic) return positive(shape).values(random);
  std::vector<float> values = normal(shape).values(random);
  for (float& value : values) value /= std::sqrt(static_cast<float>(shape.count(1)));
  return values;
}

}  // namespace

std::string gradient_name(const std::string& name) {
  return "gradient of " + name;
}

std::string Specimen::prototxt() const {
  std::string text = fmt::format("force_backward: {}\n", force_backward);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    text += fmt::format("layer {{ name: '{0}' type: 'Input' top: '{0}' input_param {{ shape {{ ",
                        input_name(i));
    for (const Index dim : inputs[i].shape) text += fmt::format("dim: {} ", dim);
    text += "} } }\n";
  }
  return text + layers;
}

std::string identity_convolution(const std::string& bottom, const std::string& top,
                                 Index channels) {
  return fmt::format(
      "layer {{ name: '{1}' type: 'Convolution' bottom: '{0}' top: '{1}' param {{ lr_mult: 0 }}\n"
      "  convolution_param {{ num_output: {2} group: {2} kernel_size: 1 bias_term: false }}\n"
      "  blobs {{ data: [{3}] }} }}\n",
      bottom, top, channels, fmt::join(std::vector<int>(channels, 1), ", "));
}

Specimen specimen_of(const LayerCase& layer, bool channels_last) {
  Specimen specimen{.inputs = layer.inputs, .phase = layer.phase};
  std::string blobs;
  for (int i = 0; i < std::ssize(layer.inputs); ++i) {
    const Draw& input = layer.inputs[i];
    std::string bottom = input_name(i);
    if (channels_last && input.shape.rank() == 4 && input.kind != Draw::Kind::kLabels) {
      bottom += "/last";
      specimen.layers += identity_convolution(input_name(i), bottom, input.shape[1]);
      specimen.keep.push_back(bottom);  // Or the layer might be fused into the convolution.
    }
    blobs += fmt::format("bottom: '{}' ", bottom);
  }
  for (int i = 0; i < layer.tops; ++i) blobs += fmt::format("top: 'y{}' ", i);
  specimen.layers += fmt::format("layer {{ name: 'layer' type: '{}' {}\n  {} }}\n", layer.type(),
                                 blobs, layer.options);
  return specimen;
}

Trial::Trial(const Specimen& specimen, Backend& device, bool optimize, std::uint64_t seed)
    : model_(device) {
  model_.add(
      PrototxtReader().parse_net(specimen.prototxt()),
      {.state = {specimen.phase}, .backward = true, .optimize = optimize, .keep = specimen.keep});
  std::set<WeightId> in_the_file;
  for (WeightId id = 0; id < model_.weights().size(); ++id) {
    if (!model_.weights()[id].given.empty()) in_the_file.insert(id);
  }
  model_.allocate(seed);
  const Random random(seed);
  draw_inputs(specimen.inputs, random);
  draw_weights(random, std::move(in_the_file));
  draw_output_gradients(random);
}

void Trial::draw_inputs(const std::vector<Draw>& inputs, Random random) {
  const auto count = static_cast<int>(inputs.size());
  for (int i = 0; i < count; ++i) {
    const std::string name = input_name(i);
    given_[name] = {inputs[i].shape, inputs[i].values(fork_by_name(random, name), i, count)};
    set(name, given_[name].values);
  }
}

void Trial::draw_weights(Random random, std::set<WeightId> settled) {
  for (const LayerWeights& layer : net().graph().layers) {
    for (std::size_t i = 0; i < layer.weights.size(); ++i) {
      if (!settled.insert(layer.weights[i]).second) continue;
      const Weight& weight = model_.weights()[layer.weights[i]];
      const std::string name = fmt::format("{}[{}]", layer.name, i);
      weights_[name] = layer.weights[i];
      given_[name] = {weight.shape(), weight_values(weight, fork_by_name(random, name))};
      set(name, given_[name].values);
    }
  }
}

// The net itself gives a loss its weight as a gradient, and a loss layer's other tops take none.
void Trial::draw_output_gradients(Random random) {
  const Graph& graph = net().graph();
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (std::ranges::count(graph.outputs, id) == 0) continue;
      const Value& value = graph.values[id];
      const std::string name = gradient_name(value.name);
      const bool fixed = value.loss_weight != 0 || node.declaration.is_loss;
      given_[name] = {value.shape, fixed
                                       ? std::vector<float>(value.shape.count(), value.loss_weight)
                                       : normal(value.shape).values(fork_by_name(random, name))};
    }
  }
}

void Trial::set(const std::string& name, std::span<const float> values) {
  if (const auto weight = weights_.find(name); weight != weights_.end()) {
    model_.device().write(values, model_.weights().value(weight->second).data);
  } else {
    model_.net().write(net().graph().inputs.at(name), values);
  }
}

Arrays Trial::forward() {
  Net& net = model_.net();
  net.set_passes(0);
  net.forward();
  Arrays outputs;
  for (const ValueId id : net.graph().outputs) outputs[net.graph().values[id].name] = net.read(id);
  return outputs;
}

Arrays Trial::run() {
  Net& net = model_.net();
  const Weights& weights = model_.weights();
  model_.device().zero(weights.gradients(), weights.trained_floats());
  Arrays results;
  for (int pass = 0; pass < kPasses; ++pass) {
    Filler(NAN).fill(model_.device(), model_.arena(), {});
    results = forward();
    for (const auto& [name, output] : results) {
      const std::span<const float> gradient = given_.at(gradient_name(name)).values;
      net.write_gradient(net.find(name), gradient.first(output.values.size()));
    }
    net.backward();
  }

  for (const auto& [name, id] : net.graph().inputs) {
    if (net.plan().gradients[id] != kNoBuffer) results[gradient_name(name)] = net.read_gradient(id);
  }
  for (const auto& [name, id] : weights_) {
    if (weights[id].declared.is_statistic) results[name] = download(weights.value(id));
    if (!weights[id].trained) continue;
    Array& gradient = results[gradient_name(name)] = download(weights.gradient(id));
    for (float& value : gradient.values) value /= kPasses;
  }
  return results;
}

Array Trial::download(const Tensor& tensor) const {
  return {tensor.shape, model_.device().to_host(tensor.data, tensor.count())};
}

Arrays run_case(const LayerCase& layer, Backend& device, bool optimize, std::uint64_t seed) {
  return Trial(specimen_of(layer, optimize), device, optimize, seed).run();
}

}  // namespace lungo::verify

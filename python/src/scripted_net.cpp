#include "scripted_net.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/log.hpp"
#include "format/run_names.hpp"

namespace lungo::python {

ScriptedNet::ScriptedNet(std::shared_ptr<Model> model, int index, std::vector<Params> layers)
    : model_(std::move(model)),
      index_(index),
      net_(model_->net(index)),
      layers_(std::move(layers)),
      has_run_(layers_.size()) {
  if (net_.turns().size() > 1) {
    throw Error("a script keeps every blob, and this net's do not fit the memory",
                "use a smaller batch, or `lungo train`");
  }
  // A layer whose data is missing is left out, with all that depends on it.
  const std::vector<LayerWeights>& built = graph().layers;
  std::erase_if(layers_, [&](const Params& layer) {
    return std::ranges::count(built, layer.get<std::string>("name"), &LayerWeights::name) == 0;
  });
  int layer = 0;
  for (const Node& node : graph().nodes) {
    layer_of_node_.push_back(layer);
    if (node.converts_layout) continue;
    for (const ValueId id : node.outputs) versions_[graph().values[id].name].push_back({layer, id});
    ++layer;
  }
}

ValueId ScriptedNet::find(const std::string& blob, int before) const {
  const std::vector<Version>& versions = versions_.at(blob);
  const auto later = std::ranges::lower_bound(versions, before, {}, &Version::layer);
  return (later == versions.begin() ? later : later - 1)->value;
}

Shape ScriptedNet::shape(const std::string& blob, int before) const {
  return net_.shape(find(blob, before));
}

Array ScriptedNet::read(const std::string& blob, int before, bool gradient) {
  return gradient ? net_.read_gradient(find(blob, before)) : net_.read(find(blob, before));
}

void ScriptedNet::write(const std::string& blob, int before, bool gradient,
                        std::span<const float> values) {
  const ValueId id = find(blob, before);
  if (std::ssize(values) != net_.shape(id).count()) return;  // They are of an earlier shape.
  gradient ? net_.write_gradient(id, values) : net_.write(id, values);
}

void ScriptedNet::reshape_input(const std::string& blob, const Shape& shape) {
  if (!graph().inputs.contains(blob)) {
    throw Error(fmt::format("`{}` is not an input, so its layer decides its shape", blob),
                "reshape the net's inputs, and call `reshape` or `forward`");
  }
  net_.reshape_input(graph().inputs.at(blob), shape);
  note_passes(false);
}

void ScriptedNet::reshape() {
  std::vector<Shape> before;
  for (ValueId id = 0; id < std::ssize(graph().values); ++id) before.push_back(net_.shape(id));
  const std::vector<bool> had_run = std::exchange(has_run_, std::vector<bool>(has_run_.size()));
  net_.reshape();
  for (ValueId id = 0; id < std::ssize(before); ++id) {
    if (before[id] != net_.shape(id)) return;
  }
  has_run_ = had_run;
}

void ScriptedNet::note_passes(bool are_whole) {
  has_run_.assign(has_run_.size(), are_whole);
}

void ScriptedNet::run(Step::Kind direction, const std::function<bool(int)>& chosen) {
  model_->device().use_from_this_thread();
  net_.run_part(direction, [&](int node) {
    if (interrupts_.have_come()) interrupts_.raise_any();
    return chosen(node);
  });
}

// A conversion serves every later reader, and the script may have changed what it converts.
void ScriptedNet::forward(int first, int last) {
  std::fill(has_run_.begin() + first, has_run_.end(), false);
  backward_reached_ = 0;
  run(Step::Kind::kForward, [&](int node) {
    const int layer = layer_of_node_[node];
    return layer <= last && (layer >= first || graph().nodes[node].converts_layout);
  });
  std::fill(has_run_.begin() + first, has_run_.begin() + last + 1, true);
}

// Of a blob's readers, the last overwrites its gradient and the others add. That one may be left
// out now.
void ScriptedNet::clear_shared_gradients(int last) {
  std::map<ValueId, std::pair<int, int>> readers;  // The first and the last layer.
  for (std::size_t node = 0; node < graph().nodes.size(); ++node) {
    const int layer = layer_of_node_[node];
    for (const ValueId id : graph().nodes[node].inputs)
      readers.try_emplace(id, layer, layer).first->second.second = layer;
  }
  for (const auto& [id, layers] : readers) {
    if (layers.first <= last && last < layers.second)
      net_.write_gradient(id, std::vector<float>(net_.shape(id).count()));
  }
}

void ScriptedNet::backward(int last, int first) {
  for (int layer = first; layer <= last; ++layer) {
    if (has_run_[layer] || !layers_[layer].has("bottom")) continue;
    throw Error(layers_[layer].where(),
                fmt::format("layer `{}` has not run forward on its present bottoms",
                            graph().layers[layer].name),
                "call `forward` before `backward`");
  }
  if (std::ranges::none_of(graph().nodes, &Node::runs_backward)) {
    log_warning_once({.message = "`backward` does nothing, because the net has no gradients",
                      .help = "give it a loss, or `force_backward: true`; a test net has none"});
  }
  const bool goes_on = std::exchange(backward_reached_, first) == last + 1;
  if (!goes_on) clear_shared_gradients(last);
  run(Step::Kind::kBackward,
      [&](int node) { return layer_of_node_[node] >= first && layer_of_node_[node] <= last; });
}

Tensor ScriptedNet::weight(WeightId id, bool gradient) const {
  return gradient ? model_->weights().gradient(id) : model_->weights().value(id);
}

Array ScriptedNet::read_weight(WeightId id, bool gradient) const {
  const Tensor tensor = weight(id, gradient);
  if (!tensor) return {tensor.shape, std::vector<float>(tensor.count())};
  return {tensor.shape, model_->device().to_host(tensor.data, tensor.count())};
}

void ScriptedNet::write_weight(WeightId id, bool gradient, std::span<const float> values) {
  const Tensor tensor = weight(id, gradient);
  LUNGO_CHECK(std::ssize(values) == tensor.count());
  if (tensor) model_->device().write(values, tensor.data);
}

void ScriptedNet::clear_weight_gradients() {
  model_->device().zero(model_->weights().gradients(), model_->weights().trained_floats());
}

void ScriptedNet::copy_from(const std::string& path) {
  log_report(load_weights(*model_, {path}));
}

void ScriptedNet::save(const std::string& path, bool overwrite) const {
  StoredWeights weights = refer_to_weights(*model_, index_);
  add_wiring(weights, layers_);
  weights.saved_by = kSavedByScript;
  const auto is_of_no_run = [&](const std::filesystem::path& file) {
    const std::optional<StoredWeights> earlier = peek_weights(file);
    if (overwrite || !earlier || earlier->saved_by == kSavedByScript) return overwrite || earlier;
    // Caffe's snapshots, and those of 0.1, are known only by their names.
    const std::string name = file.filename();
    return !earlier->description && name != kBestWeightsFile &&
           name.find("_iter_") == std::string::npos;
  };
  write_weights(path, weights, {is_of_no_run});
}

}  // namespace lungo::python

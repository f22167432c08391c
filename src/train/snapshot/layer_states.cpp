#include "train/snapshot/layer_states.hpp"

#include <algorithm>

namespace lungo {
namespace {

template <typename Visit>
void for_each_state(const Model& model, const Visit& visit) {
  for (int index = 0; index < model.size(); ++index) {
    const Net& net = model.net(index);
    for (int node = 0; node < std::ssize(net.graph().nodes); ++node) {
      if (State* state = net.state(node)) visit(index, net.graph().nodes[node].identity, *state);
    }
  }
}

}  // namespace

LayerStates own_layer_states(const Model& model) {
  LayerStates states;
  for_each_state(model, [&](int net, std::uint64_t layer, const State& state) {
    if (std::vector<float> values = state.save(model.device()); !values.empty())
      states.push_back(
          {model.device().process_group().seat().worker, net, layer, std::move(values)});
  });
  return states;
}

LayerStates gather_layer_states(const Model& model) {
  LayerStates states;
  for_each_state(model, [&](int net, std::uint64_t layer, const State& state) {
    const std::vector<float> own = state.save(model.device());
    const auto all =
        model.device().process_group().gather(std::vector<double>(own.begin(), own.end()));
    for (int worker = 0; worker < std::ssize(all); ++worker) {
      if (!all[worker].empty())
        states.push_back({worker, net, layer, {all[worker].begin(), all[worker].end()}});
    }
  });
  return states;
}

void restore_layer_states(Model& model, const LayerStates& states) {
  const int worker = model.device().process_group().seat().worker;
  for_each_state(model, [&](int net, std::uint64_t layer, State& state) {
    const auto found = std::ranges::find_if(states, [&](const StoredRun::LayerState& stored) {
      return stored.worker == worker && stored.net == net && stored.layer == layer;
    });
    state.restore(model.device(), found == states.end() ? std::span<const float>() : found->values);
  });
}

}  // namespace lungo

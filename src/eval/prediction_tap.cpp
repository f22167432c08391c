#include "eval/prediction_tap.hpp"

#include <algorithm>

#include "eval/evaluator.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

bool has_stored_images(const std::string& layer_type) {
  const LayerRole role = role_of(layer_type);
  return role == LayerRole::kImageDatabase || role == LayerRole::kImageList ||
         role == LayerRole::kObjectDatabase;
}

// Of several, the one with most inputs, which has the masks.
int find_judge(const Graph& graph, bool detects) {
  int best = -1;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const bool judges = detects ? !node.outputs.empty() && is_evaluated(graph, node.outputs[0])
                                : role_of(node.type) == LayerRole::kAccuracy ||
                                      role_of(node.type) == LayerRole::kSoftmaxLoss;
    if (judges && (best < 0 || node.inputs.size() >= graph.nodes[best].inputs.size())) best = index;
  }
  return best;
}

}  // namespace

PredictionTap::PredictionTap(Net& net, const Layers& layers) : net_(net) {
  const std::vector<Node>& nodes = net.graph().nodes;
  const auto feed =
      std::ranges::find_if(nodes, [](const Node& node) { return node.declaration.source; });
  if (feed == nodes.end() || feed->outputs.size() < 2 || !has_stored_images(feed->type)) return;
  feed_node_ = static_cast<int>(feed - nodes.begin());
  detects_ = dynamic_cast<const AnnotatedFeed*>(net.state(feed_node_)) != nullptr;
  judge_node_ = find_judge(net.graph(), detects_);
  for (const Params& layer : layers) {
    if (!data_layer_ && judge_node_ > feed_node_ && layer.get<std::string>("name") == feed->name &&
        layer.get<std::string>("type") == feed->type)
      data_layer_ = layer;
  }
}

const FeedSpec& PredictionTap::source() const {
  return net_.graph().nodes[feed_node_].declaration.source->source();
}

void PredictionTap::start(std::function<bool(Index)> wants,
                          std::function<void(const TappedImage&)> take) {
  wants_ = std::move(wants);
  take_ = std::move(take);
  net_.observe([this](const Step& step) { after(step); });
}

Index PredictionTap::rows() const {
  return net_.shape(net_.graph().nodes[feed_node_].outputs[0])[0];
}

void PredictionTap::after(const Step& step) {
  for (Index row = 0; step.node == feed_node_ && row < rows(); ++row) {
    if (wants_(seen_++)) rows_.push_back(row);
  }
  if (rows_.empty()) return;
  const std::vector<ValueId>& judged = net_.graph().nodes[judge_node_].inputs;
  for (const auto& [id, tensor] : net_.written_by(step)) {
    if (std::ranges::count(judged, id) > 0 && net_.graph().values[id].type == DataType::kFloat32)
      copies_[id] = {tensor.shape, net_.device().to_host(tensor.data, tensor.count())};
  }
  if (step.node != judge_node_) return;
  if (copies_.size() == judged.size()) detects_ ? show_detections() : show_classes();
  rows_.clear();
  copies_.clear();
}

void PredictionTap::show_classes() {
  const std::vector<ValueId>& judged = net_.graph().nodes[judge_node_].inputs;
  const Array& scores = copies_[judged[0]];
  const std::vector<float>& labels = copies_[judged[1]].values;
  if (std::ssize(labels) != rows() || scores.shape[0] != rows()) return;  // Not one for each image.
  const Index classes = scores.shape.count(1);
  const auto& feed = dynamic_cast<const Feed&>(*net_.state(feed_node_));
  for (const Index row : rows_) {
    if (!(labels[row] >= 0 && labels[row] < static_cast<float>(classes))) continue;  // Ignored.
    take_({feed.record(0, row), static_cast<int>(labels[row]),
           std::span(scores.values).subspan(row * classes, classes)});
  }
}

void PredictionTap::show_detections() {
  const std::vector<ValueId>& judged = net_.graph().nodes[judge_node_].inputs;
  DetectorOutput output{copies_[judged[0]].values};
  if (judged.size() > 2 && !copies_[judged[2]].values.empty()) {
    const Array& masks = copies_[judged[2]];
    output.masks = masks.values;
    output.mask_side = static_cast<int>(masks.shape.dims().back());
  }
  const auto& feed = dynamic_cast<const AnnotatedFeed&>(*net_.state(feed_node_));
  for (const Index row : rows_)
    take_({.record = feed.record(0, row), .feed = &feed, .output = output, .row = row});
}

}  // namespace lungo

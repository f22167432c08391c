#include "train/logs/test_sampler.hpp"

#include <algorithm>

#include "data/feeds/annotated_feed.hpp"
#include "eval/evaluator.hpp"
#include "layer/registry.hpp"

namespace lungo {
namespace {

constexpr Index kDetectorImages = 6;
constexpr Index kClassifierImages = 24;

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

TestSampler::TestSampler(Net& net, const SolverNet& source) : net_(net) {
  const std::vector<Node>& nodes = net.graph().nodes;
  const auto feed =
      std::ranges::find_if(nodes, [](const Node& node) { return node.declaration.source; });
  if (feed == nodes.end() || feed->outputs.size() < 2 || !has_stored_images(feed->type)) return;
  for (const Params& layer : source.layers()) {
    if (!data_layer_ && layer.get<std::string>("name") == feed->name &&
        layer.get<std::string>("type") == feed->type)
      data_layer_ = layer;
  }
  feed_node_ = static_cast<int>(feed - nodes.begin());
  detects_ = dynamic_cast<const AnnotatedFeed*>(net.state(feed_node_)) != nullptr;
  judge_node_ = find_judge(net.graph(), detects_);
  if (!data_layer_ || judge_node_ < feed_node_) return;

  const FeedSpec& spec = feed->declaration.source->source();
  const Index tested = std::min(spec.dataset->size(), source.test_iterations * spec.batch_size);
  const Index own = std::max<Index>(tested / net.micro_batches().workers, 1);
  wanted_ = std::min(detects_ ? kDetectorImages : kClassifierImages, own);
  stride_ = own / wanted_;
  net.observe([this](const Step& step) { after(step); });
}

void TestSampler::after(const Step& step) {
  if (step.node == feed_node_) choose_rows();
  if (rows_.empty()) return;
  const std::vector<ValueId>& judged = net_.graph().nodes[judge_node_].inputs;
  for (const auto& [id, tensor] : net_.written_by(step)) {
    if (std::ranges::count(judged, id) > 0 && net_.graph().values[id].type == DataType::kFloat32)
      copies_[id] = {tensor.shape, net_.device().to_host(tensor.data, tensor.count())};
  }
  if (step.node != judge_node_) return;
  if (copies_.size() == judged.size()) detects_ ? note_detections() : note_classes();
  rows_.clear();
  copies_.clear();
}

void TestSampler::choose_rows() {
  const Index rows = net_.shape(net_.graph().nodes[feed_node_].outputs[0])[0];
  for (Index row = 0; row < rows; ++row, ++seen_) {
    if (seen_ % stride_ == 0 && seen_ / stride_ < wanted_) rows_.push_back(row);
  }
}

void TestSampler::note_classes() {
  const std::vector<ValueId>& judged = net_.graph().nodes[judge_node_].inputs;
  const Array& scores = copies_[judged[0]];
  const std::vector<float>& labels = copies_[judged[1]].values;
  const Index rows = net_.shape(net_.graph().nodes[feed_node_].outputs[0])[0];
  if (std::ssize(labels) != rows || scores.shape[0] != rows) return;  // Not one for each image.
  const Index classes = scores.shape.count(1);
  const auto& feed = dynamic_cast<const Feed&>(*net_.state(feed_node_));
  for (const Index row : rows_) {
    if (!(labels[row] >= 0 && labels[row] < static_cast<float>(classes))) continue;  // Ignored.
    const auto own = std::span(scores.values).subspan(row * classes, classes);
    classified_.push_back({feed.record(0, row), static_cast<int>(labels[row]),
                           static_cast<int>(std::ranges::max_element(own) - own.begin())});
  }
}

void TestSampler::note_detections() {
  const std::vector<ValueId>& judged = net_.graph().nodes[judge_node_].inputs;
  DetectorOutput output{copies_[judged[0]].values};
  if (judged.size() > 2 && !copies_[judged[2]].values.empty()) {
    const Array& masks = copies_[judged[2]];
    output.masks = masks.values;
    output.mask_side = static_cast<int>(masks.shape.dims().back());
  }
  const auto& feed = dynamic_cast<const AnnotatedFeed&>(*net_.state(feed_node_));
  for (const Index row : rows_) {
    const SampleSummary& sample = feed.latest()[row];
    detected_.push_back(
        {feed.record(0, row), detections_in(output, row, sample.frame, sample.stored)});
  }
}

std::vector<TestImage> TestSampler::images() const {
  if (!detected_.empty()) return images_of(detected_, *data_layer_, class_names_in(net_));
  if (!classified_.empty()) return images_of(classified_, *data_layer_);
  return {};
}

}  // namespace lungo

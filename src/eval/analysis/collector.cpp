#include "eval/analysis/collector.hpp"

#include <cmath>

#include "layer/detection_states.hpp"

namespace lungo::analysis {
namespace {

constexpr Box kOnePixel{0, 0, 1, 1};

// A net may end in a softmax, or leave that to its loss.
float probability_of(std::span<const float> scores, float best) {
  double sum = 0;
  double exponentials = 0;
  for (const float score : scores) {
    sum += std::abs(score);
    exponentials += std::exp(score - best);
  }
  const bool are_probabilities = std::abs(sum - 1) < 1e-3 && std::ranges::min(scores) >= 0;
  const auto probability = are_probabilities ? best : static_cast<float>(1 / exponentials);
  return std::isfinite(probability) ? probability : 0;
}

std::vector<Found> unclipped_detections(const TappedImage& tapped, augment::Size size) {
  std::vector<Found> found;
  for (std::size_t i = 0; i < tapped.output.size(); ++i) {
    const std::optional<DetectionRow> row = tapped.output.row(i, tapped.row);
    if (!row) continue;
    const Box box = tapped.feed->latest()[tapped.row].frame.to_source(row->box);
    found.push_back({static_cast<int>(row->label), row->score,
                     box.scaled(static_cast<float>(size.width), static_cast<float>(size.height))});
  }
  std::ranges::stable_sort(found, std::greater(), &Found::score);
  return found;
}

}  // namespace

Collector::Collector(Net& net, const Layers& layers, const ScoringOptions& options)
    : net_(net), tap_(net, layers) {
  if (!tap_.data_layer()) return;
  stored_.emplace(*tap_.data_layer());
  for (int index = 0; index < std::ssize(net.graph().nodes); ++index) {
    const Node& node = net.graph().nodes[index];
    if (const auto* judge = dynamic_cast<const JudgeState*>(net.state(index))) {
      voc_rules_.push_back(
          {options.ap_version, judge->overlap_threshold, judge->counts_difficult, judge->classes});
    } else if (node.inputs.size() > 2 && !node.outputs.empty() &&
               is_evaluated(net.graph(), node.outputs[0])) {
      masks_.emplace();
    }
  }
  tap_.start([](Index /*seen*/) { return true; },
             [this](const TappedImage& tapped) {
               TestedImage image{tapped.record, stored_->name(tapped.record)};
               tap_.detects() ? add_detected(tapped, image) : add_classified(tapped, image);
               images_.push_back(std::move(image));
             });
}

void Collector::add_classified(const TappedImage& tapped, TestedImage& image) const {
  const auto best = std::ranges::max_element(tapped.scores);
  image.labels = {{tapped.label, kOnePixel}};
  image.found = {{static_cast<int>(best - tapped.scores.begin()),
                  probability_of(tapped.scores, *best), kOnePixel}};
}

void Collector::add_detected(const TappedImage& tapped, TestedImage& image) {
  using enum LabelledBox::Kind;
  const AnnotatedRecord record = tapped.feed->dataset().annotations(tapped.record);
  const augment::Size size =
      record.width > 0 ? augment::Size{record.width, record.height} : tapped.stored_size();
  image.width = size.width;
  image.height = size.height;
  for (const Object& object : record.objects) {
    image.labels.push_back(
        {object.label,
         object.box.scaled(static_cast<float>(size.width), static_cast<float>(size.height)),
         object.crowd ? kCrowd : (object.difficult ? kIgnored : kCounted)});
  }
  if (!voc_rules_.empty())
    unclipped_.emplace_back(image).found = unclipped_detections(tapped, size);
  std::vector<CocoInstance> with_masks;
  for (const Detection& one : tapped.detections(size)) {
    image.found.push_back({one.label, one.score, one.box});
    if (masks_) with_masks.push_back(coco_detection(one, size));
  }
  if (masks_)
    masks_->add_image(static_cast<double>(images_.size()), coco_objects(record, size, true),
                      with_masks);
}

std::optional<Evidence> Collector::finish() {
  if (images_.empty()) return std::nullopt;
  Evidence evidence{tap_.detects(), tap_.detects() ? class_names_in(net_) : stored_->class_names(),
                    std::move(images_)};
  const std::vector<TestedImage>& images = evidence.images;
  for (const VocRules& rules : voc_rules_)
    evidence.metrics.push_back(voc_metric(unclipped_, rules));
  // Every detector gets COCO's, so that any two can be compared.
  evidence.metrics.push_back(evidence.detects ? coco_box_metric(images) : accuracy_metric(images));
  if (masks_) evidence.metrics.push_back(coco_metric("COCO mask AP", *masks_, images));
  return evidence;
}

}  // namespace lungo::analysis

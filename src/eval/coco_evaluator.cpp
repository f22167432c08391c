// COCO's twelve figures, from a CocoEvaluate layer's detections and the records themselves.
#include "base/number.hpp"
#include "boxes/thresholds.hpp"
#include "data/detection.hpp"
#include "data/feeds/annotated_feed.hpp"
#include "eval/evaluator.hpp"
#include "layer/detection_states.hpp"

namespace lungo {
namespace {

const AnnotatedFeed& feed_of_labels(const Net& net, const Node& judge) {
  for (int index = 0; index < std::ssize(net.graph().nodes); ++index) {
    const auto* feed = dynamic_cast<const AnnotatedFeed*>(net.state(index));
    if (feed != nullptr && net.graph().nodes[index].outputs.size() > 1 &&
        net.graph().nodes[index].outputs[1] == judge.inputs[1]) {
      return *feed;
    }
  }
  throw Error(
      blame_layer(Error("its labels do not come from an AnnotatedData layer",
                        "test on an LMDB, and make that layer's second top its second bottom"),
                  judge.name, judge.where));
}

class CocoEvaluator : public Evaluator {
 public:
  CocoEvaluator(Net& net, int node)
      : net_(net),
        node_(net.graph().nodes[node]),
        state_(dynamic_cast<const CocoState&>(*net.state(node))),
        feed_(feed_of_labels(net, node_)) {}

  void note_pass(std::vector<double>& findings) const override {
    CocoScorer pass;
    const DetectorOutput output{state_.detections, state_.masks, state_.mask_side};
    for (Index image = 0; image < std::min(std::ssize(feed_.latest()), state_.fresh); ++image) {
      const SampleSummary& sample = feed_.latest()[image];
      const Index index = feed_.record(0, image);
      const AnnotatedRecord record = feed_.dataset().annotations(index);
      const augment::Size size =
          record.width > 0 ? augment::Size{record.width, record.height} : sample.stored;
      std::vector<CocoInstance> found;
      for (const Detection& detection : detections_in(output, image, sample.frame, size))
        found.push_back(coco_detection(detection, size));
      pass.add_image(parse_number<double>(record.image_id).value_or(static_cast<double>(index)),
                     coco_objects(record, size, scores_masks()), found);
    }
    pass.pack(findings);
  }

  void add(std::span<const double> findings) override { scorer_.merge(findings); }

  Score result() const override {
    CocoResult result = scorer_.result();
    const std::vector<std::string> names = class_names_in(net_);
    for (int label = 1; label < std::ssize(names); ++label) result.classes[label];
    Breakdown breakdown{scores_masks() ? "COCO mask AP" : "COCO box AP"};
    for (const auto& [label, one] : result.classes) {
      breakdown.classes.push_back({label, class_name(names, label), one.objects, one.detections,
                                   one.average_precision, one.precisions});
    }
    for (const CocoResult::Figure& figure : result.figures)
      breakdown.figures.push_back({figure.key, figure.title, figure.value});
    if (!scores_masks()) breakdown.thresholds = thresholds_for(result);
    return {net_.graph().values[node_.outputs[0]].name,
            {std::max(result.figures[0].value, 0.0)},
            0,
            std::move(breakdown)};
  }

 private:
  bool scores_masks() const { return node_.inputs.size() > 2; }

  std::vector<float> thresholds_for(const CocoResult& result) const {
    std::map<int, JudgedClass> classes;
    for (const auto& [label, one] : result.classes) classes[label].objects = one.objects;
    for (const auto& [label, ranked] : scorer_.ranking()) {
      for (const CocoScorer::Ranked& one : ranked) {
        if ((one.ignored & 1) == 0)
          classes[label].detections.push_back(
              {static_cast<float>(one.score), (one.matched & 1) != 0});
      }
    }
    return best_thresholds(classes);
  }

  Net& net_;
  const Node& node_;
  const CocoState& state_;
  const AnnotatedFeed& feed_;
  CocoScorer scorer_;
};

}  // namespace

std::unique_ptr<Evaluator> make_coco_evaluator(Net& net, int node,
                                               const ScoringOptions& /*options*/) {
  return std::make_unique<CocoEvaluator>(net, node);
}

}  // namespace lungo

// The mean average precision, from the rows of a DetectionEvaluate layer.
#include <fmt/core.h>

#include <cmath>

#include "boxes/evaluation_row.hpp"
#include "boxes/thresholds.hpp"
#include "eval/evaluator.hpp"
#include "layer/detection_states.hpp"

namespace lungo {
namespace {

class VocEvaluator : public Evaluator {
 public:
  VocEvaluator(Net& net, int node, ApVersion version)
      : net_(net),
        output_(net.graph().nodes[node].outputs[0]),
        overlap_(dynamic_cast<const JudgeState&>(*net.state(node)).overlap_threshold),
        version_(version) {
    for (int earlier = 0; earlier < node; ++earlier) {
      if (net.graph().nodes[earlier].outputs != std::vector{net.graph().nodes[node].inputs[0]})
        continue;
      detector_ = dynamic_cast<DetectorState*>(net.state(earlier));
    }
    if (detector_ != nullptr) detector_->best_score.reset();
  }

  void note_pass(std::vector<double>& findings) const override {
    const std::vector<float> rows = net_.read(output_).values;
    findings.push_back(detector_ != nullptr ? detector_->best_score.value_or(NAN) : NAN);
    findings.push_back(static_cast<double>(rows.size()));
    findings.insert(findings.end(), rows.begin(), rows.end());
  }

  void add(std::span<const double> findings) override {
    while (!findings.empty()) {
      best_score_ = std::fmax(best_score_, findings[0]);
      const auto rows = findings.subspan(2, static_cast<std::size_t>(findings[1]));
      add_rows({rows.begin(), rows.end()});
      findings = findings.subspan(2 + rows.size());
    }
  }

  void add_rows(const std::vector<float>& values) {
    for (std::size_t at = 0; at < values.size(); at += EvaluationRow::kValues) {
      const EvaluationRow row{values[at], values[at + 1], values[at + 2], values[at + 3],
                              values[at + 4]};
      Findings& found = classes_[static_cast<int>(row.label)];
      if (row.counts_objects()) {
        found.objects += static_cast<Index>(row.score);
        found.is_foreground = true;
        continue;
      }
      ++found.detections;
      if (row.right + row.wrong > 0) found.judged.push_back({row.score, row.right > 0});
    }
  }

  Score result() const override {
    Breakdown breakdown{fmt::format("{} AP at IoU {:g}", name_of(version_), overlap_)};
    breakdown.curve_overlap = overlap_;
    const std::vector<std::string> names = class_names_in(net_);
    double sum = 0;
    Index present = 0;
    Index detections = 0;
    std::map<int, JudgedClass> judged;
    for (const auto& [label, found] : classes_) {
      if (!found.is_foreground) continue;
      breakdown.classes.push_back({label, class_name(names, label), found.objects, found.detections,
                                   average_precision(found.judged, found.objects, version_),
                                   precision_curve_of(found.judged, found.objects)});
      sum += breakdown.classes.back().average_precision;
      present += found.objects > 0 ? 1 : 0;
      detections += found.detections;
      judged[label] = {found.judged, found.objects};
    }
    breakdown.thresholds = best_thresholds(judged);
    const auto mean_over = [&](Index count) {
      return count > 0 ? sum / static_cast<double>(count) : 0;
    };
    const Index all = std::ssize(breakdown.classes);
    breakdown.figures.push_back(
        {"mean_ap_present", fmt::format("Mean over the classes present, {} of {}", present, all),
         mean_over(present)});
    if (detections == 0 && !std::isnan(best_score_)) {
      breakdown.figures.push_back(
          {"best_score", "No score passed `confidence_threshold`. The best was", best_score_});
    }
    return {net_.graph().values[output_].name, {mean_over(all)}, 0, std::move(breakdown)};
  }

 private:
  struct Findings {
    bool is_foreground = false;
    Index objects = 0;
    Index detections = 0;
    std::vector<JudgedDetection> judged;
  };

  Net& net_;
  ValueId output_;
  float overlap_;
  ApVersion version_;
  DetectorState* detector_ = nullptr;
  double best_score_ = NAN;
  std::map<int, Findings> classes_;
};

}  // namespace

std::unique_ptr<Evaluator> make_voc_evaluator(Net& net, int node, const ScoringOptions& options) {
  return std::make_unique<VocEvaluator>(net, node, options.ap_version);
}

}  // namespace lungo

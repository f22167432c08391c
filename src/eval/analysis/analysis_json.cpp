#include <nlohmann/json.hpp>

#include "eval/analysis/analysis.hpp"

namespace lungo::analysis {
namespace {

using Json = nlohmann::ordered_json;

Json class_json(const Analysis& analysis, const ClassAnalysis& one) {
  Json entry = {{"label", one.label},
                {"name", analysis.name_of(one.label)},
                {"objects", one.in_use.objects},
                {"precision", one.in_use.precision()},
                {"recall", one.in_use.recall()},
                {"f1", one.in_use.f1()}};
  if (!analysis.evidence.detects) return entry;
  entry.update({{"threshold", one.in_use.threshold},
                {"best_threshold", one.best.threshold},
                {"best_f1", one.best.f1()},
                {"precision_by_recall", one.precisions}});
  for (const OperatingPoint& point : one.by_threshold) {
    entry["precision_by_threshold"].push_back(point.precision());
    entry["recall_by_threshold"].push_back(point.recall());
  }
  return entry;
}

Json suspect_json(const Analysis& analysis, const Suspect& one) {
  const auto described = [&](int label, const Box& box) {
    Json entry = {{"label", label}, {"name", analysis.name_of(label)}};
    if (analysis.evidence.detects) entry["box"] = {box.xmin, box.ymin, box.xmax, box.ymax};
    return entry;
  };
  Json entry = {{"file", analysis.evidence.images[one.image].name},
                {"kind", one.key()},
                {"suspicion", one.suspicion},
                {"labelled", one.label ? described(one.label->label, one.label->box) : Json()},
                {"predicted", one.found ? described(one.found->label, one.found->box) : Json()}};
  if (one.found) entry["predicted"]["score"] = one.found->score;
  return entry;
}

}  // namespace

Json as_json(const std::vector<Interval>& intervals) {
  Json all = Json::object();
  for (const Interval& one : intervals)
    all[one.name] = {{"value", one.value}, {"low", one.low}, {"high", one.high}};
  return all;
}

Json as_json(const Analysis& analysis) {
  Json all = {{"images", analysis.evidence.images.size()},
              {"intervals", as_json(analysis.intervals)}};
  for (const char* list : {"classes", "confusion", "worst", "suspects"}) all[list] = Json::array();
  for (const ClassAnalysis& one : analysis.classes)
    all["classes"].push_back(class_json(analysis, one));
  const auto label_or_null = [](int label) { return label == kNone ? Json() : Json(label); };
  for (const auto& [cell, count] : analysis.confusion) {
    all["confusion"].push_back({{"labelled", label_or_null(cell.first)},
                                {"predicted", label_or_null(cell.second)},
                                {"count", count}});
  }
  for (const WorstImage& one : analysis.worst)
    all["worst"].push_back(
        {{"file", analysis.evidence.images[one.image].name}, {"mistakes", one.mistakes}});
  for (const Suspect& one : analysis.suspects)
    all["suspects"].push_back(suspect_json(analysis, one));
  if (!analysis.lost) return all;
  all["ap50"] = analysis.lost->ap;
  for (const LostAp::Kind& kind : analysis.lost->kinds)
    all["errors"][kind.key] = {{"count", kind.count}, {"gain", kind.gain}};
  return all;
}

}  // namespace lungo::analysis

// A tested model's figures: its score, its classes, where its AP went, and what it confuses.
#include <set>

#include "report/chart.hpp"
#include "report/tested_model.hpp"

namespace lungo::report {
namespace {

using analysis::Analysis;
using analysis::ClassAnalysis;
using analysis::kNone;

Html three_digits(double value) {
  return Html("{:.3f}", value);
}

Html class_figures(const TestedModel& model) {
  const Analysis& analysis = model.analysis;
  const auto scored = std::ranges::find_if(
      model.scores, [](const Score& one) { return one.breakdown.has_value(); });
  std::vector<std::string> heads = {"Class", "Labels", "Precision", "Recall", "F1"};
  if (scored != model.scores.end())
    heads.insert(heads.end(),
                 {"Threshold", "Best F1", "Its threshold", scored->breakdown->convention});
  std::vector<std::vector<Html>> rows;
  for (const ClassAnalysis& one : analysis.classes) {
    if (one.in_use.objects == 0) continue;
    rows.push_back({Html("{}", analysis.name_of(one.label)), Html("{}", one.in_use.objects),
                    three_digits(one.in_use.precision()), three_digits(one.in_use.recall()),
                    bar(one.in_use.f1(), three_digits(one.in_use.f1()).str())});
    if (scored == model.scores.end()) continue;
    const std::vector<ClassResult>& results = scored->breakdown->classes;
    const auto result = std::ranges::find(results, one.label, &ClassResult::label);
    const double ap = result == results.end() ? 0 : result->average_precision;
    rows.back().insert(rows.back().end(),
                       {three_digits(one.in_use.threshold), three_digits(one.best.f1()),
                        three_digits(one.best.threshold), bar(ap, three_digits(ap).str())});
  }
  return Html("<div class='card'>{}</div>\n", table(heads, rows, 1));
}

Chart over_threshold(const Analysis& analysis, const ClassAnalysis& one) {
  Chart chart{analysis.name_of(one.label),
              fmt::format("best F1 {:.3f}, at {:.3f}", one.best.f1(), one.best.threshold),
              "threshold",
              Chart::Range::kUnitSquare,
              {{"precision"}, {"recall"}, {"F1"}}};
  for (const OperatingPoint& point : one.by_threshold) {
    if (point.given > 0) chart.series[0].points.push_back({point.threshold, point.precision()});
    chart.series[1].points.push_back({point.threshold, point.recall()});
    chart.series[2].points.push_back({point.threshold, point.f1()});
  }
  chart.has_dots = false;
  return chart;
}

Html class_curves(const Analysis& analysis) {
  std::vector<NamedCurve> precisions;
  Html each;
  for (const ClassAnalysis& one : analysis.classes) {
    if (one.precisions.empty()) continue;
    precisions.push_back({analysis.name_of(one.label), one.precisions});
    each += draw(over_threshold(analysis, one));
  }
  Html charts = precision_charts("at IoU 0.5", precisions);
  if (precisions.size() <= Chart::kColours)
    return Html("<div class='columns'>{}{}</div>", charts, each);
  return Html(
      "<div class='columns'>{}</div><details class='card'><summary>Each class over its "
      "threshold</summary>"
      "<div class='columns'>{}</div></details>",
      charts, each);
}

Html confusion_matrix(const Analysis& analysis, const std::vector<int>& labels) {
  const auto count_at = [&](int labelled, int given) {
    const auto cell = analysis.confusion.find({labelled, given});
    return cell == analysis.confusion.end() ? 0 : cell->second;
  };
  Html head("<th class='text'>Labelled ↓ Predicted →</th>");
  Html rows;
  for (const int labelled : labels) {
    head += Html("<th>{}</th>", analysis.name_of(labelled));
    Index total = 0;
    for (const int given : labels) total += count_at(labelled, given);
    Html cells;
    for (const int given : labels) {
      const Index count = count_at(labelled, given);
      cells +=
          count == 0
              ? Html("<td></td>")
              : Html("<td style='background:rgba({},{:.2f})'>{}</td>",
                     labelled == given ? "37,160,107" : "209,47,47",
                     0.1 + 0.5 * static_cast<double>(count) / static_cast<double>(total), count);
    }
    rows += Html("<tr><th class='text'>{}</th>{}</tr>\n", analysis.name_of(labelled), cells);
  }
  return Html("<table class='matrix'><tr>{}</tr>\n{}</table>", head, rows);
}

}  // namespace

Html score_tiles(const TestedModel& model) {
  Html tiles;
  for (const analysis::Interval& one : model.analysis.intervals) {
    tiles += Html(
        "<div class='card'><span class='note'>{}</span><b>{:.3f}</b><span class='note'>95% "
        "interval: {:.3f} to {:.3f}</span></div>",
        one.name, one.value, one.low, one.high);
  }
  tiles += tile("Test images", std::to_string(model.analysis.evidence.images.size()));
  tiles += tile("Labels to check", std::to_string(model.analysis.suspects.size()));
  return Html("<div class='tiles'>{}</div>\n<p class='note'>Of {}{}.</p>\n", tiles, model.weights,
              model.iteration ? fmt::format(", from iteration {}", *model.iteration) : "");
}

Html thresholds_section(const TestedModel& model) {
  if (!model.analysis.evidence.detects) return section("Classes", class_figures(model));
  return section("Classes",
                 Html("<p class='lead'>Precision, recall and F1 are of boxes at an IoU of 0.5, at "
                      "the threshold that <code>lungo predict</code> takes.</p>"
                      "<div class='stack'>{}{}</div>",
                      class_figures(model), class_curves(model.analysis)));
}

Html lost_ap_section(const TestedModel& model) {
  if (!model.analysis.lost) return {};
  const analysis::LostAp& lost = *model.analysis.lost;
  const double most = std::ranges::max(lost.kinds, {}, &analysis::LostAp::Kind::gain).gain;
  std::vector<std::vector<Html>> rows;
  for (const analysis::LostAp::Kind& kind : lost.kinds) {
    rows.push_back({Html("{}", kind.title),
                    Html("<span class='note'>{}</span>", kind.gain >= 0.0005 ? kind.remedy : ""),
                    bar(most > 0 ? kind.gain / most : 0, three_digits(kind.gain).str())});
  }
  return section("Where the AP went",
                 Html("<p class='lead'>The AP at IoU 0.5 is {:.3f}. Each row has what it would "
                      "gain if that kind of mistake alone were mended.</p>"
                      "<div class='card'>{}</div>",
                      lost.ap, table({"Mistake", "What may help", "Gain"}, rows, 2)));
}

Html confusion_section(const TestedModel& model) {
  constexpr std::size_t kMostInMatrix = 24;
  const Analysis& analysis = model.analysis;
  std::set<int> seen;
  for (const auto& [cell, count] : analysis.confusion) seen.insert({cell.first, cell.second});
  seen.erase(kNone);
  // Of many classes, those that are confused most.
  const bool is_cut = seen.size() > kMostInMatrix;
  if (is_cut) {
    seen.clear();
    for (const auto& [cell, count] : analysis.confusions()) {
      if (seen.size() < kMostInMatrix) seen.insert({cell.first, cell.second});
    }
    seen.erase(kNone);
  }
  if (seen.empty()) return {};
  std::vector<int> labels(seen.begin(), seen.end());
  if (analysis.evidence.detects) labels.push_back(kNone);
  return section(is_cut ? "Confusion, of the classes with most of it" : "Confusion",
                 Html("<div class='card'>{}</div>", confusion_matrix(analysis, labels)));
}

}  // namespace lungo::report

#include <fmt/core.h>

#include "base/table.hpp"
#include "base/text.hpp"
#include "eval/analysis/analysis.hpp"

namespace lungo::analysis {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::size_t kMostListed = 5;
constexpr std::size_t kMostClassesListed = 100;

std::string in_thousandths(double value) {
  return fmt::format("{:.3f}", value);
}

Rows class_rows(const Analysis& analysis) {
  Rows rows = {{"Class", "Precision", "Recall", "F1"}};
  if (analysis.evidence.detects)
    rows[0].insert(rows[0].end(), {"Threshold", "Best F1", "Its threshold"});
  for (const ClassAnalysis& one : analysis.classes) {
    if (one.in_use.objects == 0 || analysis.classes.size() > kMostClassesListed) continue;
    rows.push_back({visible(analysis.name_of(one.label))});
    for (const double value :
         {one.in_use.precision(), one.in_use.recall(), one.in_use.f1(),
          double{one.in_use.threshold}, one.best.f1(), double{one.best.threshold}})
      rows.back().push_back(in_thousandths(value));
    rows.back().resize(rows[0].size());
  }
  return rows;
}

Rows lost_rows(const LostAp& lost) {
  Rows rows = {{fmt::format("Where the AP at IoU 0.5 ({:.3f}) went", lost.ap), "Gain if mended"}};
  for (const LostAp::Kind& kind : lost.kinds)
    rows.push_back({kind.title, in_thousandths(kind.gain)});
  return rows;
}

Rows confusion_rows(const Analysis& analysis) {
  Rows rows = {{"Labelled", "Taken for", "Times"}};
  for (const auto& [cell, count] : analysis.confusions()) {
    if (rows.size() > kMostListed) break;
    rows.push_back({visible(analysis.name_of(cell.first)), visible(analysis.name_of(cell.second)),
                    std::to_string(count)});
  }
  return rows;
}

Rows worst_rows(const Analysis& analysis) {
  Rows rows = {{"Worst images", "Mistakes"}};
  for (const WorstImage& one : analysis.worst) {
    if (rows.size() > kMostListed || !analysis.evidence.detects) break;
    rows.push_back(
        {visible(analysis.evidence.images[one.image].name), std::to_string(one.mistakes)});
  }
  return rows;
}

Rows suspect_rows(const Analysis& analysis) {
  Rows rows = {{fmt::format("{} to check", counted(std::ssize(analysis.suspects), "label")), "",
                "Suspicion"}};
  for (const Suspect& one : analysis.suspects) {
    if (rows.size() > kMostListed) break;
    rows.push_back({visible(analysis.evidence.images[one.image].name),
                    visible(one.describe(analysis.evidence.class_names)),
                    fmt::format("{:.2f}", one.suspicion)});
  }
  return rows;
}

}  // namespace

std::vector<std::string> summary_lines(const Analysis& analysis) {
  std::vector<std::string> lines;
  for (const Interval& one : analysis.intervals) {
    lines.push_back(fmt::format("{} is {:.3f}, with a 95% interval of {:.3f} to {:.3f} over {}",
                                one.name, one.value, one.low, one.high,
                                counted(std::ssize(analysis.evidence.images), "image")));
  }
  const auto add = [&](const Rows& rows, std::size_t text_columns) {
    if (rows.size() < 2) return;
    lines.emplace_back();
    std::ranges::move(table_lines(rows, text_columns), std::back_inserter(lines));
  };
  add(class_rows(analysis), 1);
  if (analysis.lost) add(lost_rows(*analysis.lost), 1);
  add(confusion_rows(analysis), 2);
  add(worst_rows(analysis), 1);
  add(suspect_rows(analysis), 2);
  return lines;
}

}  // namespace lungo::analysis

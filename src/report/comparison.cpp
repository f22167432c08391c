#include "report/comparison.hpp"

#include <cmath>

namespace lungo::report {
namespace {

// A column for each subject, and a row for each name that any of them gives a cell.
class SideBySide {
 public:
  explicit SideBySide(const std::vector<Subject>& subjects) : subjects_(subjects) {}

  void set(const std::string& row, std::size_t column, Html cell) {
    const auto [place, is_new] = places_.emplace(row, rows_.size());
    if (is_new) rows_.emplace_back(subjects_.size() + 1)[0] = Html("{}", row);
    rows_[place->second][column + 1] = std::move(cell);
  }

  Html drawn(const std::string& corner) const {
    std::vector<std::string> heads = {corner};
    for (const Subject& subject : subjects_) heads.push_back(subject.name);
    return rows_.empty() ? Html() : Html("<div class='card'>{}</div>\n", table(heads, rows_, 1));
  }

 private:
  const std::vector<Subject>& subjects_;
  std::map<std::string, std::size_t> places_;
  std::vector<std::vector<Html>> rows_;
};

Html tables_of(const std::vector<Subject>& subjects) {
  SideBySide scores(subjects);
  SideBySide classes(subjects);
  SideBySide lost(subjects);
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (!subjects[i].tested) continue;
    const analysis::Analysis& analysis = subjects[i].tested->analysis;
    scores.set("Test images", i, Html("{}", analysis.evidence.images.size()));
    for (const analysis::Interval& one : analysis.intervals)
      scores.set(one.name, i,
                 Html("<b>{:.3f}</b> <span class='note'>{:.3f} to {:.3f}</span>", one.value,
                      one.low, one.high));
    for (const analysis::ClassAnalysis& one : analysis.classes) {
      if (one.in_use.objects > 0)
        classes.set(analysis.name_of(one.label), i,
                    bar(one.in_use.f1(), fmt::format("{:.3f}", one.in_use.f1())));
    }
    for (const analysis::LostAp::Kind& kind : analysis.lost.value_or(analysis::LostAp()).kinds)
      lost.set(kind.title, i, Html("{:.3f}", kind.gain));
  }
  return Html("{}{}{}", section("Scores", scores.drawn("With 95% intervals")),
              section("Classes", classes.drawn("F1")),
              section("Where the AP went", lost.drawn("Gain at IoU 0.5, if mended")));
}

Html curves_of(const std::vector<Subject>& subjects) {
  std::map<std::string, Chart> charts;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    for (const Scalar::Kind kind : {Scalar::Kind::kLoss, Scalar::Kind::kTestOutput}) {
      if (!subjects[i].run || !subjects[i].run->curves.contains(kind)) continue;
      const auto range =
          kind == Scalar::Kind::kLoss ? Chart::Range::kFittedOrLogarithmic : Chart::Range::kFitted;
      for (const auto& [tag, points] : subjects[i].run->curves.at(kind)) {
        Chart& chart = charts.try_emplace(tag, Chart{tag, "", "iteration", range}).first->second;
        chart.series.resize(i);  // So that a run has one colour in all.
        chart.series.push_back({subjects[i].name, points});
      }
    }
  }
  Html drawn;
  for (const auto& [tag, chart] : charts) drawn += draw(chart);
  return section("Training", drawn.empty() ? drawn : Html("<div class='columns'>{}</div>", drawn));
}

}  // namespace

Comparison::Comparison(const Subject& base, const Subject& other)
    : first(base.name), second(other.name), were_tested(base.tested && other.tested) {
  if (were_tested)
    differences = differences_of(base.tested->analysis.evidence, other.tested->analysis.evidence);
}

std::vector<std::string> Comparison::verdicts() const {
  if (!were_tested)
    return {fmt::format("{} and {} have not both been tested, so only their curves are compared.",
                        first, second)};
  if (!differences || differences->empty()) {
    return {fmt::format(
        "{} and {} were tested on different images or labels, so their scores cannot be compared. "
        "Give images that neither has trained on as --data.",
        first, second)};
  }
  std::vector<std::string> lines;
  for (const analysis::Interval& one : *differences) {
    lines.push_back(fmt::format(
        "{}: {} is {:.3f} {} than {} (95% interval: {:+.3f} to {:+.3f}). That is {}.", one.name,
        second, std::abs(one.value), one.value < 0 ? "lower" : "higher", first, one.low, one.high,
        one.excludes_zero() ? "more than the noise of the test set"
                            : "within the noise of the test set"));
  }
  return lines;
}

std::string comparison_page(const std::vector<Subject>& subjects,
                            const std::vector<Comparison>& comparisons) {
  std::string title = subjects[0].name;
  Html verdicts;
  for (const Comparison& comparison : comparisons) {
    title += " · " + comparison.second;
    for (const std::string& line : comparison.verdicts())
      verdicts += Html("<p class='card finding'>{}</p>\n", line);
  }
  return whole_page(title, Html("<h1>{}</h1>\n{}<p class='note'>The intervals cover the choice of "
                                "test images. Training again with another "
                                "seed moves a score too.</p>\n{}{}",
                                title, verdicts, tables_of(subjects), curves_of(subjects)));
}

}  // namespace lungo::report

// A detector's latest test, class by class.
#include <algorithm>

#include "report/sections.hpp"

namespace lungo::report {
namespace {

Html class_table(const Score& score, const LogEntry& test) {
  const Breakdown& breakdown = *score.breakdown;
  std::vector<std::vector<Html>> rows;
  for (const ClassResult& one : breakdown.classes) {
    rows.push_back({Html("{}", one.name), Html("{}", one.objects), Html("{}", one.detections),
                    one.objects > 0
                        ? bar(one.average_precision, fmt::format("{:.4f}", one.average_precision))
                        : Html("absent")});
  }
  Html figures;
  for (const Breakdown::Figure& figure : breakdown.figures) {
    figures += Html("<span>{} <b>{}</b></span>", figure.title,
                    figure.value < 0 ? "absent" : short_number(figure.value));
  }
  return Html(
      "<figure class='card'><figcaption><b>{}</b> <span class='note'>test net {}, at iteration "
      "{}</span></figcaption>{}<div class='legend'>{}</div></figure>\n",
      score.name, *test.test_net, test.iteration,
      table({"Class", "Objects", "Detections", breakdown.convention}, rows, 1), figures);
}

Html logged_curves(const Score& score, const std::vector<ClassCurve>& curves) {
  std::vector<NamedCurve> own;
  std::string note;
  const std::vector<ClassResult>& classes = score.breakdown->classes;
  for (const ClassCurve& curve : curves) {
    const auto one = std::ranges::find(classes, curve.label, &ClassResult::label);
    if (curve.output != score.name || one == classes.end() || curve.precisions.size() < 2) continue;
    note = fmt::format("{}, at IoU {:g}", score.name, curve.overlap);
    own.push_back({one->name, curve.precisions});
  }
  return precision_charts(note, own);
}

}  // namespace

Html classes_section(const RunRecord& run) {
  Html body;
  for (const auto& [net, test] : run.latest_tests) {
    for (const Score& score : test.scores) {
      if (!score.breakdown) continue;
      body +=
          Html("<div class='columns'>{}<div class='stack'>{}</div></div>", class_table(score, test),
               net == 0 ? logged_curves(score, run.test_details.curves) : Html());
    }
  }
  return section("Classes", body);
}

}  // namespace lungo::report

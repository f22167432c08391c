// The loss, the learning rate and the nets' outputs over the iterations.
#include "report/sections.hpp"

namespace lungo::report {
namespace {

constexpr std::size_t kMostCharts = 40;

Html charts_of(const RunRecord& run, Scalar::Kind kind, Chart::Range range,
               const std::string& title = {}) {
  const auto curves = run.curves.find(kind);
  if (curves == run.curves.end()) return {};
  Html charts;
  std::size_t count = 0;
  for (const auto& [tag, points] : curves->second) {
    if (++count > kMostCharts) {
      charts += Html("<p class='note'>The log and TensorBoard have {} more.</p>",
                     curves->second.size() - kMostCharts);
      break;
    }
    charts += draw({title.empty() ? tag : title,
                    fmt::format("{} at iteration {}", short_number(points.back().y),
                                static_cast<Index>(points.back().x)),
                    "iteration",
                    range,
                    {{"", points}}});
  }
  return charts;
}

Html in_columns(const Html& charts) {
  return charts.empty() ? charts : Html("<div class='columns'>{}</div>", charts);
}

}  // namespace

Html training_section(const RunRecord& run) {
  Html charts = charts_of(run, Scalar::Kind::kLoss, Chart::Range::kFittedOrLogarithmic, "Loss");
  charts += charts_of(run, Scalar::Kind::kLearningRate, Chart::Range::kFromZero, "Learning rate");
  // A lone output is the loss again, of one batch.
  if (const auto outputs = run.curves.find(Scalar::Kind::kTrainOutput);
      outputs != run.curves.end() && outputs->second.size() > 1)
    charts += charts_of(run, Scalar::Kind::kTrainOutput, Chart::Range::kFittedOrLogarithmic);
  return section("Training", in_columns(charts));
}

Html tests_section(const RunRecord& run) {
  return section("Tests", in_columns(charts_of(run, Scalar::Kind::kTestOutput,
                                               Chart::Range::kFittedOrLogarithmic)));
}

}  // namespace lungo::report

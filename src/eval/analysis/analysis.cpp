#include "eval/analysis/analysis.hpp"

#include "data/label_map.hpp"
#include "eval/evaluator.hpp"

namespace lungo::analysis {
namespace {

ClassAnalysis analyse_class(int label, const JudgedClass& judged, float threshold) {
  constexpr int kSteps = 100;
  ClassAnalysis one{label, operating_point(judged, threshold), best_operating_point(judged)};
  for (int step = 0; step <= kSteps; ++step)
    one.by_threshold.push_back(operating_point(judged, static_cast<float>(step) / kSteps));
  one.precisions = precision_curve_of(judged.detections, judged.objects);
  return one;
}

float score_of_worst_mistake(const TestedImage& image, const std::vector<Pairing>& pairings) {
  float worst = 0;
  for (const Pairing& one : pairings) {
    if (!one.is_right && one.found != kNone) worst = std::max(worst, image.found[one.found].score);
  }
  return worst;
}

}  // namespace

Analysis::Analysis(Evidence tested, std::vector<float> thresholds)
    : evidence(std::move(tested)), intervals(intervals_of(evidence)) {
  const std::vector<Matches> matches(evidence.images.begin(), evidence.images.end());
  const std::map<int, JudgedClass> judged = judged_classes(evidence, matches);
  if (!evidence.detects) thresholds.assign(judged.rbegin()->first + 1, 0);  // It always answers.
  for (const auto& [label, one] : judged)
    classes.push_back(analyse_class(label, one, threshold_of(label, thresholds)));

  for (Index i = 0; i < std::ssize(matches); ++i) {
    const TestedImage& image = evidence.images[i];
    WorstImage one{.image = i, .pairings = pairings_in(image, matches[i], thresholds)};
    for (const Pairing& pair : one.pairings) {
      ++confusion[{pair.label == kNone ? kNone : image.labels[pair.label].label,
                   pair.found == kNone ? kNone : image.found[pair.found].label}];
      one.mistakes += pair.is_right ? 0 : 1;
    }
    if (one.mistakes > 0) worst.push_back(std::move(one));
  }
  std::ranges::stable_sort(worst, std::greater(), [&](const WorstImage& one) {
    return std::pair(one.mistakes,
                     score_of_worst_mistake(evidence.images[one.image], one.pairings));
  });
  if (evidence.detects) lost = lost_ap(evidence, matches);
  suspects = suspects_in(evidence, matches, judged);
}

std::string Analysis::name_of(int label) const {
  return label == kNone ? kBackgroundName : class_name(evidence.class_names, label);
}

std::vector<std::pair<std::pair<int, int>, Index>> Analysis::confusions() const {
  std::vector<std::pair<std::pair<int, int>, Index>> cells(confusion.begin(), confusion.end());
  std::erase_if(cells, [](const auto& cell) { return cell.first.first == cell.first.second; });
  std::ranges::stable_sort(cells, std::greater(), [](const auto& cell) { return cell.second; });
  return cells;
}

}  // namespace lungo::analysis

#include "eval/analysis/matching.hpp"

#include "boxes/coco_score.hpp"

namespace lungo::analysis {

Matches::Matches(const TestedImage& image) : found_by(image.labels.size(), kNone) {
  std::map<int, int> ranks;
  for (const Found& found : image.found) {
    const Nearest free = nearest_label(image, found.box, [&](int i) {
      return image.labels[i].label == found.label && found_by[i] == kNone;
    });
    const auto excuses = [&](const Label& one) {
      const auto overlap = one.kind == LabelledBox::Kind::kCrowd ? coverage : iou;
      return !one.counts() && one.label == found.label &&
             overlap(found.box, one.box) >= kMatchingIou;
    };
    const bool counts = ++ranks[found.label] <= CocoScorer::kMostInImage;
    if (counts && free.overlap >= kMatchingIou) {
      found_by[free.index] = static_cast<int>(verdicts.size());
      verdicts.push_back(Verdict::kRight);
    } else {
      verdicts.push_back(!counts || std::ranges::any_of(image.labels, excuses) ? Verdict::kIgnored
                                                                               : Verdict::kWrong);
    }
  }
}

std::map<int, JudgedClass> judged_classes(const Evidence& evidence,
                                          std::span<const Matches> matches) {
  std::map<int, JudgedClass> classes;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    const TestedImage& image = evidence.images[i];
    for (const Label& one : image.labels) classes[one.label].objects += one.counts() ? 1 : 0;
    for (std::size_t k = 0; k < image.found.size(); ++k) {
      const Verdict verdict = matches[i].verdicts[k];
      if (verdict == Verdict::kIgnored) continue;
      classes[image.found[k].label].detections.push_back(
          {image.found[k].score, verdict == Verdict::kRight});
    }
  }
  for (auto& [label, one] : classes)
    std::ranges::stable_sort(one.detections, std::greater(), &JudgedDetection::score);
  return classes;
}

std::vector<Pairing> pairings_in(const TestedImage& image, const Matches& matches,
                                 std::span<const float> thresholds) {
  const auto is_given = [&](int k) {
    return k != kNone && image.found[k].score >= threshold_of(image.found[k].label, thresholds);
  };
  std::vector<Pairing> pairings;
  std::vector<bool> is_paired(image.labels.size());
  for (int i = 0; i < std::ssize(image.labels); ++i) {
    is_paired[i] = is_given(matches.found_by[i]);
    if (is_paired[i]) pairings.push_back({i, matches.found_by[i], true});
  }
  for (int k = 0; k < std::ssize(image.found); ++k) {
    if (!is_given(k) || matches.verdicts[k] != Verdict::kWrong) continue;
    const Nearest other =
        nearest_label(image, image.found[k].box, [&](int i) { return !is_paired[i]; });
    pairings.push_back({other.overlap >= kMatchingIou ? other.index : kNone, k});
    if (pairings.back().label != kNone) is_paired[other.index] = true;
  }
  for (int i = 0; i < std::ssize(image.labels); ++i) {
    if (!is_paired[i] && image.labels[i].counts()) pairings.push_back({.label = i});
  }
  return pairings;
}

}  // namespace lungo::analysis

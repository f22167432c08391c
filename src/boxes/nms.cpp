#include "boxes/nms.hpp"

#include <cmath>
#include <span>
#include <tuple>

#include "boxes/box_list.hpp"

namespace lungo {
namespace {

bool any_overlaps_nearby(const BoxList& kept, const Box& box, float threshold, float beta) {
  const auto squared_length = [](float x, float y) { return x * x + y * y; };
  for (Index i = 0; i < kept.size(); ++i) {
    const Box other = kept[i];
    const float overlap = iou(other, box);
    if (overlap <= threshold) continue;
    const Box hull = enclosure(other, box);
    const float distance =
        squared_length(other.centre_x() - box.centre_x(), other.centre_y() - box.centre_y()) /
        squared_length(hull.width(), hull.height());
    if (overlap - std::pow(distance, beta) > threshold) return true;
  }
  return false;
}

void suppress_ranked(std::span<const ScoredBox> ranked, const Nms& rule,
                     std::vector<ScoredBox>& result) {
  if (rule.top_k >= 0) ranked = ranked.first(std::min(rule.top_k, std::ssize(ranked)));
  BoxList kept;
  float threshold = rule.threshold;
  for (const ScoredBox& candidate : ranked) {
    if (kept.size() == rule.most_kept) return;
    if (rule.diou_beta ? any_overlaps_nearby(kept, candidate.box, threshold, *rule.diou_beta)
                       : kept.any_overlaps(candidate.box, threshold)) {
      continue;
    }
    kept.push_back(candidate.box);
    result.push_back(candidate);
    if (threshold > 0.5F) threshold *= rule.eta;
  }
}

}  // namespace

void keep_highest(std::vector<ScoredBox>& boxes, Index most) {
  const auto is_better = [](const ScoredBox& a, const ScoredBox& b) {
    return std::tie(b.score, a.label, a.index) < std::tie(a.score, b.label, b.index);
  };
  if (most >= 0 && most < std::ssize(boxes)) {
    std::nth_element(boxes.begin(), boxes.begin() + most, boxes.end(), is_better);
    boxes.resize(most);
  }
  std::sort(boxes.begin(), boxes.end(), is_better);
}

void sort_by_label(std::vector<ScoredBox>& boxes) {
  std::sort(boxes.begin(), boxes.end(), [](const ScoredBox& a, const ScoredBox& b) {
    return std::tie(a.label, b.score, a.index) < std::tie(b.label, a.score, b.index);
  });
}

std::vector<ScoredBox> suppress(std::vector<ScoredBox> boxes, const Nms& rule) {
  sort_by_label(boxes);
  std::vector<ScoredBox> result;
  for (auto first = boxes.begin(); first != boxes.end();) {
    const auto end = std::find_if(
        first, boxes.end(), [&](const ScoredBox& other) { return other.label != first->label; });
    suppress_ranked({&*first, static_cast<std::size_t>(end - first)}, rule, result);
    first = end;
  }
  return result;
}

}  // namespace lungo

#include "boxes/matching.hpp"

namespace lungo {
namespace {

constexpr float kLeastOverlap = 1e-6F;

struct Choice {
  int candidate = kUnmatched;
  float overlap = kLeastOverlap;

  bool beats(const Choice& other) const {
    return overlap > other.overlap || (overlap == other.overlap && candidate < other.candidate);
  }
};

}  // namespace

NearestTruths nearest_truths(const BoxList& candidates, std::span<const Box> ground_truths) {
  const Index count = candidates.size();
  NearestTruths nearest{std::vector<int>(count, kUnmatched), std::vector<float>(count)};
  std::vector<float> overlaps(count);
  for (int ground_truth = 0; ground_truth < std::ssize(ground_truths); ++ground_truth) {
    candidates.compare(ground_truths[ground_truth], overlaps);
    for (Index i = 0; i < count; ++i) {
      if (overlaps[i] <= std::max(nearest.overlaps[i], kLeastOverlap)) continue;
      nearest.ground_truths[i] = ground_truth;
      nearest.overlaps[i] = overlaps[i];
    }
  }
  return nearest;
}

std::vector<int> pair_off(const BoxList& candidates, std::span<const Box> ground_truths) {
  std::vector<bool> taken(candidates.size());
  std::vector<float> overlaps(candidates.size());
  const auto choose_for = [&](const Box& ground_truth) {
    candidates.compare(ground_truth, overlaps);
    Choice best;
    for (int i = 0; i < std::ssize(overlaps); ++i) {
      if (overlaps[i] > best.overlap && !taken[i]) best = {i, overlaps[i]};
    }
    return best;
  };
  std::vector<Choice> choices;
  choices.reserve(ground_truths.size());
  for (const Box& ground_truth : ground_truths) choices.push_back(choose_for(ground_truth));

  // A choice whose candidate has gone is only a bound, and is made again when it comes first.
  std::vector<int> partners(ground_truths.size(), kUnmatched);
  while (!choices.empty()) {
    const auto first =
        std::min_element(choices.begin(), choices.end(),
                         [](const Choice& a, const Choice& b) { return a.beats(b); });
    if (first->candidate == kUnmatched) break;
    const Index ground_truth = first - choices.begin();
    if (taken[first->candidate]) {
      *first = choose_for(ground_truths[ground_truth]);
      continue;
    }
    taken[first->candidate] = true;
    partners[ground_truth] = first->candidate;
    *first = {};
  }
  return partners;
}

}  // namespace lungo

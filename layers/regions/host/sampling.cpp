#include "layers/regions/sampling.hpp"

#include "layers/regions/rois.hpp"

namespace lungo {
namespace {

constexpr float kMostlyCovered = 0.5F;
// Labels come as fractions of the input, and their rounding must not break a tie.
constexpr float kAsGood = 1 - 1e-5F;

// Ties are common, since many anchors hold a small object whole. All of them count.
std::vector<bool> best_of_some_object(const BoxList& candidates, std::span<const Box> objects) {
  std::vector<bool> best(candidates.size());
  std::vector<float> overlaps(candidates.size());
  for (const Box& object : objects) {
    candidates.compare(object, overlaps);
    float highest = 0;
    for (const float overlap : overlaps) highest = std::max(highest, overlap);
    for (Index i = 0; highest > 0 && i < candidates.size(); ++i) {
      if (overlaps[i] >= kAsGood * highest) best[i] = true;
    }
  }
  return best;
}

void keep_random(std::vector<RegionSample>& samples, Index most, Random random) {
  if (std::ssize(samples) <= most) return;
  for (Index i = 0; i < most; ++i)
    std::swap(samples[i], samples[i + random.below(i, std::ssize(samples) - i)]);
  samples.resize(most);
}

}  // namespace

ImageObjects::ImageObjects(std::span<const GroundTruthRow> labels, Index image,
                           const Shape& input) {
  for (Index row = 0; row < std::ssize(labels); ++row) {
    const GroundTruthRow& ground_truth = labels[row];
    if (ground_truth.image != static_cast<float>(image) || ground_truth.label < 1 ||
        ground_truth.box.empty())
      continue;
    const Box box =
        ground_truth.box.scaled(static_cast<float>(input[3]), static_cast<float>(input[2]));
    if (ground_truth.difficult == GroundTruthRow::kCrowd) {
      crowds.push_back(box);
    } else {
      boxes.push_back(box);
      rows.push_back(row);
    }
  }
}

RegionSampler::RegionSampler(const Params& params, bool serves_every_object)
    : samples_(positive_count(params, "samples")),
      positives_(whole_within(static_cast<float>(samples_) * ratio_in(params, "positive_fraction"),
                              samples_)),
      positive_overlap_(ratio_in(params, "positive_overlap")),
      negative_overlap_(ratio_in(params, "negative_overlap")),
      serves_every_object_(serves_every_object) {
  if (negative_overlap_ > positive_overlap_) {
    throw Error(params.where("negative_overlap"),
                "its `negative_overlap` is above its `positive_overlap`", "lower it");
  }
  if (positives_ == 0) {
    throw Error(params.where("samples"), "none of its `samples` could be an object",
                "raise `samples` or `positive_fraction`");
  }
}

std::vector<RegionSample> RegionSampler::draw(const BoxList& candidates,
                                              const ImageObjects& objects, Random random) const {
  const NearestTruths nearest = nearest_truths(candidates, objects.boxes);
  const std::vector<bool> best = serves_every_object_
                                     ? best_of_some_object(candidates, objects.boxes)
                                     : std::vector<bool>(candidates.size());
  std::vector<RegionSample> positives;
  std::vector<RegionSample> negatives;
  for (Index i = 0; i < candidates.size(); ++i) {
    const auto covers = [&](const Box& crowd) {
      return coverage(candidates[i], crowd) > kMostlyCovered;
    };
    if (nearest.ground_truths[i] != kUnmatched &&
        (best[i] || nearest.overlaps[i] >= positive_overlap_)) {
      positives.push_back({i, nearest.ground_truths[i]});
    } else if (nearest.overlaps[i] < negative_overlap_ &&
               std::none_of(objects.crowds.begin(), objects.crowds.end(), covers)) {
      negatives.push_back({i});
    }
  }
  keep_random(positives, positives_, random.fork(0));
  keep_random(negatives, samples_ - std::ssize(positives), random.fork(1));
  positives.insert(positives.end(), negatives.begin(), negatives.end());
  return positives;
}

}  // namespace lungo

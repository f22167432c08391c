#include "boxes/average_precision.hpp"

#include <array>
#include <numeric>

#include "boxes/precision_curve.hpp"

namespace lungo {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"11point", "MaxIntegral", "Integral"};

Verdict judge(const Box& detection, std::span<const LabelledBox> objects, float threshold,
              std::vector<bool>& taken) {
  std::size_t nearest = 0;
  float highest = -1;
  bool in_crowd = false;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (objects[i].kind == LabelledBox::Kind::kCrowd) {
      in_crowd = in_crowd || coverage(detection, objects[i].box) >= threshold;
    } else if (const float overlap = iou(detection, objects[i].box); overlap > highest) {
      nearest = i;
      highest = overlap;
    }
  }
  const bool found = highest >= 0 && highest >= threshold;
  if (found && objects[nearest].kind == LabelledBox::Kind::kIgnored) return Verdict::kIgnored;
  if (!found || taken[nearest]) return in_crowd ? Verdict::kIgnored : Verdict::kWrong;
  taken[nearest] = true;
  return Verdict::kRight;
}

// The recall is a float and the level a double, as in the SSD fork, whose figures are the ones that
// get compared. So 7 objects of 10 fall short of 0.7.
double mean_at_eleven_levels(const std::vector<double>& precisions, Index objects) {
  double sum = 0;
  std::size_t at = 0;
  for (int level = 0; level <= 10; ++level) {
    while (at < precisions.size() &&
           static_cast<float>(at + 1) / static_cast<float>(objects) < level / 10.0) {
      ++at;
    }
    if (at < precisions.size()) sum += precisions[at];
  }
  return sum / 11;
}

// At each step of the recall.
std::vector<double> precisions_of(std::vector<JudgedDetection> detections) {
  std::stable_sort(
      detections.begin(), detections.end(),
      [](const JudgedDetection& a, const JudgedDetection& b) { return a.score > b.score; });
  std::vector<double> precisions;
  for (std::size_t i = 0; i < detections.size(); ++i) {
    if (!detections[i].right) continue;
    precisions.push_back(static_cast<double>(precisions.size() + 1) / static_cast<double>(i + 1));
  }
  return precisions;
}

}  // namespace

std::vector<Verdict> judge_detections(std::span<const Box> detections,
                                      std::span<const LabelledBox> objects, float threshold) {
  std::vector<bool> taken(objects.size());
  std::vector<Verdict> verdicts;
  verdicts.reserve(detections.size());
  for (const Box& box : detections) verdicts.push_back(judge(box, objects, threshold, taken));
  return verdicts;
}

std::optional<ApVersion> ap_version_named(std::string_view name) {
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<ApVersion>(found - kNames.begin());
}

std::string_view name_of(ApVersion version) {
  return kNames.at(static_cast<std::size_t>(version));
}

double average_precision(std::vector<JudgedDetection> detections, Index objects,
                         ApVersion version) {
  return average_of_precisions(precisions_of(std::move(detections)), objects, version);
}

double average_of_precisions(std::vector<double> precisions, Index objects, ApVersion version) {
  if (objects == 0) return 0;
  if (version != ApVersion::kIntegral) raise_to_later_best(precisions);
  if (version == ApVersion::kElevenPoint) return mean_at_eleven_levels(precisions, objects);
  return std::accumulate(precisions.begin(), precisions.end(), 0.0) / static_cast<double>(objects);
}

std::vector<double> precision_curve_of(std::vector<JudgedDetection> detections, Index objects) {
  if (objects == 0) return {};
  return precision_curve(precisions_of(std::move(detections)), objects);
}

}  // namespace lungo

#include "boxes/coco_score.hpp"

#include <algorithm>
#include <numeric>

#include "boxes/precision_curve.hpp"

namespace lungo {
namespace {

constexpr int kEveryOverlap = -1;

struct Definition {
  const char* key;
  const char* title;
  bool is_precision;
  int overlap;
  int size;
  int most;
};

constexpr std::array<Definition, 12> kFigures = {{
    {"ap", "AP at IoU 0.5 to 0.95", true, kEveryOverlap, 0, 100},
    {"ap50", "AP at IoU 0.5", true, 0, 0, 100},
    {"ap75", "AP at IoU 0.75", true, 5, 0, 100},
    {"ap_small", "AP of small objects", true, kEveryOverlap, 1, 100},
    {"ap_medium", "AP of medium objects", true, kEveryOverlap, 2, 100},
    {"ap_large", "AP of large objects", true, kEveryOverlap, 3, 100},
    {"ar1", "AR with 1 detection", false, kEveryOverlap, 0, 1},
    {"ar10", "AR with 10 detections", false, kEveryOverlap, 0, 10},
    {"ar100", "AR with 100 detections", false, kEveryOverlap, 0, 100},
    {"ar_small", "AR of small objects", false, kEveryOverlap, 1, 100},
    {"ar_medium", "AR of medium objects", false, kEveryOverlap, 2, 100},
    {"ar_large", "AR of large objects", false, kEveryOverlap, 3, 100},
}};

// Rounded as NumPy's linspace rounds it, since an IoU can equal a threshold.
double least_iou_of(int overlap) {
  return overlap == CocoScorer::kOverlaps - 1 ? 0.95 : overlap * ((0.95 - 0.5) / 9) + 0.5;
}

// Both ends count.
bool is_of_size(double area, int size) {
  constexpr std::array<double, CocoScorer::kSizes> kLeast = {0, 0, 32 * 32, 96 * 96};
  constexpr std::array<double, CocoScorer::kSizes> kMost = {1e10, 32 * 32, 96 * 96, 1e10};
  return area >= kLeast[size] && area <= kMost[size];
}

// With a crowd, it is the share of the detection that lies inside.
double overlap_of(const CocoInstance& found, const CocoInstance& object) {
  const auto shared_length = [&](int axis) {
    return std::max(std::min(found.xywh[axis] + found.xywh[axis + 2],
                             object.xywh[axis] + object.xywh[axis + 2]) -
                        std::max(found.xywh[axis], object.xywh[axis]),
                    0.0);
  };
  const auto extent = [](const CocoInstance& one) {
    return one.mask ? static_cast<double>(one.mask->area()) : one.xywh[2] * one.xywh[3];
  };
  const double shared = found.mask && object.mask
                            ? static_cast<double>(overlap_area(*found.mask, *object.mask))
                            : shared_length(0) * shared_length(1);
  if (shared <= 0) return 0;
  return shared / (object.crowd ? extent(found) : extent(found) + extent(object) - shared);
}

// The last of the best among the free objects that count, or else among the others.
int match_of(std::span<const double> overlaps, const std::vector<bool>& counts,
             const std::vector<bool>& taken, double threshold) {
  for (const bool counted : {true, false}) {
    int best = -1;
    for (int i = 0; i < std::ssize(overlaps); ++i) {
      if (counts[i] != counted || taken[i] || overlaps[i] < (best < 0 ? threshold : overlaps[best]))
        continue;
      best = i;
    }
    if (best >= 0) return best;
  }
  return -1;
}

template <typename Judged>
void sort_best_first(std::vector<Judged>& judged) {
  std::ranges::stable_sort(judged, [](const Judged& a, const Judged& b) {
    return a.score != b.score ? a.score > b.score : a.image < b.image;
  });
}

}  // namespace

void CocoScorer::add_image(double id, const std::vector<CocoInstance>& objects,
                           const std::vector<CocoInstance>& detections) {
  std::map<int, std::array<std::vector<const CocoInstance*>, 2>> by_label;
  for (const CocoInstance& object : objects) by_label[object.label][0].push_back(&object);
  for (const CocoInstance& found : detections) by_label[found.label][1].push_back(&found);
  for (const auto& [label, both] : by_label) add_class(id, both[0], both[1], classes_[label]);
}

void CocoScorer::add_class(double id, const std::vector<const CocoInstance*>& objects,
                           std::vector<const CocoInstance*> detections, Findings& findings) {
  std::stable_sort(
      detections.begin(), detections.end(),
      [](const CocoInstance* a, const CocoInstance* b) { return a->score > b->score; });
  detections.resize(std::min<std::size_t>(detections.size(), kMostInImage));
  std::vector<Judged> judged;
  std::vector<std::vector<double>> overlaps;
  for (const CocoInstance* found : detections) {
    judged.push_back({found->score, id, static_cast<int>(judged.size())});
    overlaps.emplace_back();
    for (const CocoInstance* object : objects)
      overlaps.back().push_back(overlap_of(*found, *object));
  }

  for (int size = 0; size < kSizes; ++size) {
    std::vector<bool> counts(objects.size());
    for (std::size_t i = 0; i < objects.size(); ++i)
      counts[i] = !objects[i]->crowd && !objects[i]->ignored && is_of_size(objects[i]->area, size);
    findings.objects[size] += std::count(counts.begin(), counts.end(), true);
    for (int overlap = 0; overlap < kOverlaps; ++overlap) {
      std::vector<bool> taken(objects.size());
      for (std::size_t i = 0; i < judged.size(); ++i) {
        const int match = match_of(overlaps[i], counts, taken, least_iou_of(overlap));
        if (match >= 0) {
          taken[match] = !objects[match]->crowd;
          judged[i].matched[size] |= 1 << overlap;
        }
        if (match >= 0 ? !counts[match] : !is_of_size(detections[i]->area, size))
          judged[i].ignored[size] |= 1 << overlap;
      }
    }
  }
  findings.judged.insert(findings.judged.end(), judged.begin(), judged.end());
}

std::map<int, std::vector<CocoScorer::Ranked>> CocoScorer::ranking() const {
  std::map<int, std::vector<Ranked>> ranking;
  for (const auto& [label, findings] : classes_) {
    std::vector<Ranked>& own = ranking[label];
    for (const Judged& one : findings.judged)
      own.push_back({one.score, one.image, one.matched[0], one.ignored[0]});
    sort_best_first(own);
  }
  return ranking;
}

void CocoScorer::pack(std::vector<double>& numbers) const {
  const auto put = [&](auto number) { numbers.push_back(static_cast<double>(number)); };
  for (const auto& [label, findings] : classes_) {
    put(label);
    std::ranges::for_each(findings.objects, put);
    put(findings.judged.size());
    for (const Judged& one : findings.judged) {
      numbers.insert(numbers.end(), {one.score, one.image, static_cast<double>(one.rank)});
      std::ranges::for_each(one.matched, put);
      std::ranges::for_each(one.ignored, put);
    }
  }
}

void CocoScorer::merge(std::span<const double> numbers) {
  for (auto next = numbers.begin(); next != numbers.end();) {
    Findings& findings = classes_[static_cast<int>(*next++)];
    for (Index& objects : findings.objects) objects += static_cast<Index>(*next++);
    for (auto left = static_cast<Index>(*next++); left > 0; --left) {
      Judged one{next[0], next[1], static_cast<int>(next[2])};
      next += 3;
      for (std::uint16_t& bits : one.matched) bits = static_cast<std::uint16_t>(*next++);
      for (std::uint16_t& bits : one.ignored) bits = static_cast<std::uint16_t>(*next++);
      findings.judged.push_back(one);
    }
  }
}

// The precision is the mean, over 101 levels of recall, of the best at that level or above.
CocoScorer::Curve CocoScorer::curve_of(const Findings& sorted, int size, int most, int overlap) {
  std::vector<double> precisions;  // At each right detection.
  double seen = 0;
  for (const Judged& one : sorted.judged) {
    if (one.rank >= most || (one.ignored[size] >> overlap & 1) != 0) continue;
    ++seen;
    if ((one.matched[size] >> overlap & 1) != 0)
      precisions.push_back(static_cast<double>(precisions.size() + 1) / seen);
  }
  const Index objects = sorted.objects[size];
  std::vector<double> levels = precision_curve(precisions, objects);
  return {std::accumulate(levels.begin(), levels.end(), 0.0) / static_cast<double>(levels.size()),
          static_cast<double>(precisions.size()) / static_cast<double>(objects), std::move(levels)};
}

CocoResult CocoScorer::result() const {
  CocoResult result;
  std::array<double, kFigures.size()> sums{};
  std::array<int, kFigures.size()> classes{};
  for (auto [label, findings] : classes_) {  // NOLINT(performance-for-range-copy): it is sorted.
    sort_best_first(findings.judged);
    result.classes[label] = {findings.objects[0], std::ssize(findings.judged)};
    for (std::size_t i = 0; i < kFigures.size(); ++i) {
      const Definition& figure = kFigures[i];
      if (findings.objects[figure.size] == 0) continue;
      const int count = figure.overlap == kEveryOverlap ? kOverlaps : 1;
      double mean = 0;
      for (int step = 0; step < count; ++step) {
        const Curve curve =
            curve_of(findings, figure.size, figure.most, std::max(figure.overlap, 0) + step);
        mean += (figure.is_precision ? curve.precision : curve.recall) / count;
        if (i == 0 && step == 0) result.classes[label].precisions = curve.levels;
      }
      if (i == 0) result.classes[label].average_precision = mean;
      sums[i] += mean;
      ++classes[i];
    }
  }
  for (std::size_t i = 0; i < kFigures.size(); ++i)
    result.figures.push_back(
        {kFigures[i].key, kFigures[i].title, classes[i] > 0 ? sums[i] / classes[i] : -1});
  return result;
}

}  // namespace lungo

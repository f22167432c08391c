#include "eval/analysis/metrics.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "boxes/precision_curve.hpp"

namespace lungo::analysis {
namespace {

struct RankedClass {
  std::vector<int> objects;  // The image of each.
  // For each threshold of overlap, best first: a detection's image, and whether it is right.
  std::vector<std::vector<std::pair<int, bool>>> verdicts;
};
using Ranking = std::map<int, RankedClass>;
using Average = std::function<double(std::vector<double>, Index)>;

std::vector<double> precisions_in(const std::vector<std::pair<int, bool>>& verdicts,
                                  std::span<const int> counts) {
  std::vector<double> precisions;
  Index given = 0;
  for (const auto& [image, is_right] : verdicts) {
    if (!is_right) given += counts[image];
    for (int copy = 0; is_right && copy < counts[image]; ++copy)
      precisions.push_back(static_cast<double>(precisions.size() + 1) /
                           static_cast<double>(++given));
  }
  return precisions;
}

// A class that a resampled set happens to lack is left out of the mean.
Metric mean_ap_metric(std::string name, Ranking ranking, Average average, double factor) {
  for (auto& [label, one] : ranking) {
    // Most detections are of no account: they come after the last right one.
    for (auto& verdicts : one.verdicts) {
      while (!verdicts.empty() && !verdicts.back().second) verdicts.pop_back();
    }
  }
  return {std::move(name), [=, ranking = std::move(ranking)](std::span<const int> counts) {
            double sum = 0;
            Index terms = 0;
            for (const auto& [label, one] : ranking) {
              Index objects = 0;
              for (const int image : one.objects) objects += counts[image];
              if (objects == 0) continue;
              for (const auto& verdicts : one.verdicts)
                sum += average(precisions_in(verdicts, counts), objects);
              terms += std::ssize(one.verdicts);
            }
            return terms > 0 ? factor * sum / static_cast<double>(terms) : 0;
          }};
}

CocoInstance instance_at(int label, const Box& box) {
  return {
      .label = label, .xywh = {box.xmin, box.ymin, box.width(), box.height()}, .area = box.area()};
}

}  // namespace

Metric accuracy_metric(const std::vector<TestedImage>& images) {
  std::vector<int> is_right;
  for (const TestedImage& image : images)
    is_right.push_back(image.found[0].label == image.labels[0].label ? 1 : 0);
  return {"Accuracy", [=](std::span<const int> counts) {
            return std::inner_product(counts.begin(), counts.end(), is_right.begin(), 0.0) /
                   std::accumulate(counts.begin(), counts.end(), 0.0);
          }};
}

Metric coco_box_metric(const std::vector<TestedImage>& images) {
  CocoScorer scorer;
  for (std::size_t i = 0; i < images.size(); ++i) {
    std::vector<CocoInstance> objects;
    std::vector<CocoInstance> detections;
    for (const Label& one : images[i].labels) {
      objects.push_back(instance_at(one.label, one.box));
      objects.back().crowd = one.kind == LabelledBox::Kind::kCrowd;
      objects.back().ignored = !one.counts();
    }
    for (const Found& one : images[i].found)
      detections.emplace_back(instance_at(one.label, one.box)).score = one.score;
    scorer.add_image(static_cast<double>(i), objects, detections);
  }
  return coco_metric("COCO box AP", scorer, images);
}

Metric coco_metric(std::string name, const CocoScorer& scorer,
                   const std::vector<TestedImage>& images) {
  Ranking ranking;
  for (const auto& [label, ranked] : scorer.ranking()) {
    ranking[label].verdicts.resize(CocoScorer::kOverlaps);
    for (int overlap = 0; overlap < CocoScorer::kOverlaps; ++overlap) {
      for (const CocoScorer::Ranked& one : ranked) {
        if ((one.ignored >> overlap & 1) != 0) continue;
        ranking[label].verdicts[overlap].emplace_back(static_cast<int>(one.image),
                                                      (one.matched >> overlap & 1) != 0);
      }
    }
  }
  for (int i = 0; i < std::ssize(images); ++i) {
    for (const Label& one : images[i].labels) {
      if (one.counts()) ranking[one.label].objects.push_back(i);
    }
  }
  return mean_ap_metric(std::move(name), std::move(ranking), mean_of_precision_curve, 1);
}

Metric voc_metric(const std::vector<TestedImage>& images, const VocRules& rules) {
  using Kind = LabelledBox::Kind;
  struct Group {
    std::vector<LabelledBox> objects;
    std::vector<Box> boxes;
    std::vector<float> scores;
  };
  Ranking ranking;
  std::map<int, std::multimap<float, std::pair<int, bool>, std::greater<>>> by_score;
  for (int i = 0; i < std::ssize(images); ++i) {
    std::map<int, Group> groups;
    for (const Label& one : images[i].labels) {
      const Kind kind =
          one.kind == Kind::kIgnored && rules.counts_difficult ? Kind::kCounted : one.kind;
      groups[one.label].objects.push_back({one.box, kind});
      if (kind == Kind::kCounted) ranking[one.label].objects.push_back(i);
    }
    for (const Found& one : images[i].found) {
      groups[one.label].boxes.push_back(one.box);
      groups[one.label].scores.push_back(one.score);
    }
    for (const auto& [label, group] : groups) {
      const std::vector<Verdict> verdicts =
          judge_detections(group.boxes, group.objects, rules.overlap);
      for (std::size_t k = 0; k < verdicts.size(); ++k) {
        if (verdicts[k] != Verdict::kIgnored)
          by_score[label].emplace(group.scores[k], std::pair(i, verdicts[k] == Verdict::kRight));
      }
    }
  }
  for (auto& [label, one] : ranking) {
    one.verdicts.resize(1);
    for (const auto& [score, verdict] : by_score[label]) one.verdicts[0].push_back(verdict);
  }
  const double present =
      static_cast<double>(ranking.size()) / static_cast<double>(std::max<Index>(rules.classes, 1));
  return mean_ap_metric(
      fmt::format("{} AP at IoU {:g}", name_of(rules.version), rules.overlap), std::move(ranking),
      [=](std::vector<double> precisions, Index objects) {
        return average_of_precisions(std::move(precisions), objects, rules.version);
      },
      present);
}

}  // namespace lungo::analysis

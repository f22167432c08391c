#include "eval/analysis/bootstrap.hpp"

#include <set>

#include "eval/evaluator.hpp"
#include "lungo/random.hpp"

namespace lungo::analysis {
namespace {

Interval interval_of(const Metric& metric, Index images) {
  std::vector<int> counts(images, 1);
  const double whole = metric.of(counts);
  std::vector<double> values;
  for (int resample = 0; resample < kResamples; ++resample) {
    const Random random = Random(0).fork(resample);
    std::ranges::fill(counts, 0);
    for (Index draw = 0; draw < images; ++draw) ++counts[random.below(draw, images)];
    values.push_back(metric.of(counts));
  }
  std::ranges::sort(values);
  constexpr int kInTail = kResamples / 40;
  return {metric.name, whole, values[kInTail], values[kResamples - 1 - kInTail]};
}

// Two conversions of one dataset may differ in their order, their sizes and their classes' numbers.
using Identity = std::pair<std::string, std::multiset<std::string>>;

std::multimap<Identity, std::size_t> places_by_identity(const Evidence& evidence) {
  std::multimap<Identity, std::size_t> places;
  for (const TestedImage& image : evidence.images) {
    Identity identity{image.name, {}};
    for (const Label& one : image.labels)
      identity.second.insert(class_name(evidence.class_names, one.label));
    places.emplace(std::move(identity), places.size());
  }
  return places;
}

// To a fraction of a pixel at the usual sizes, which is what another format may round away.
bool has_same_boxes(const TestedImage& first, const TestedImage& second) {
  const auto fractions = [](const TestedImage& image, const Label& one) {
    return one.box.scaled(1 / static_cast<float>(image.width), 1 / static_cast<float>(image.height))
        .clipped();
  };
  return std::ranges::all_of(first.labels, [&](const Label& one) {
    const Box a = fractions(first, one);
    return std::ranges::any_of(second.labels, [&](const Label& other) {
      const Box b = fractions(second, other);
      return one.kind == other.kind &&
             std::max({std::abs(a.xmin - b.xmin), std::abs(a.ymin - b.ymin),
                       std::abs(a.xmax - b.xmax), std::abs(a.ymax - b.ymax)}) < 1e-3F;
    });
  });
}

}  // namespace

std::vector<Interval> intervals_of(const Evidence& evidence) {
  std::vector<Interval> intervals;
  for (const Metric& metric : evidence.metrics)
    intervals.push_back(interval_of(metric, std::ssize(evidence.images)));
  return intervals;
}

std::optional<std::vector<Interval>> differences_of(const Evidence& first, const Evidence& second) {
  const auto in_first = places_by_identity(first);
  const auto in_second = places_by_identity(second);
  const auto is_same = [](const auto& a, const auto& b) { return a.first == b.first; };
  if (!std::ranges::equal(in_first, in_second, is_same)) return std::nullopt;
  std::vector<std::size_t> twins(first.images.size());
  auto twin = in_second.begin();
  for (const auto& [identity, place] : in_first) {
    twins[place] = twin++->second;
    if (!has_same_boxes(first.images[place], second.images[twins[place]])) return std::nullopt;
  }

  std::vector<Interval> differences;
  for (const Metric& before : first.metrics) {
    const auto after = std::ranges::find(second.metrics, before.name, &Metric::name);
    if (after == second.metrics.end()) continue;
    const auto difference = [&](std::span<const int> counts) {
      std::vector<int> moved(counts.size());
      for (std::size_t i = 0; i < counts.size(); ++i) moved[twins[i]] = counts[i];
      return after->of(moved) - before.of(counts);
    };
    differences.push_back(interval_of({before.name, difference}, std::ssize(twins)));
  }
  return differences;
}

}  // namespace lungo::analysis

#include "eval/analysis/lost_ap.hpp"

#include <numeric>

namespace lungo::analysis {
namespace {

enum Mistake { kWrongClass, kPoorBox, kClassAndBox, kDuplicate, kOnBackground, kMiss, kNoMistake };

std::vector<LostAp::Kind> kinds_of_mistake() {
  return {
      {"wrong_class", "Wrong class",
       "Check the labels of the classes that are confused, and add examples of them"},
      {"poor_box", "Poor box", "Check that boxes are drawn alike, and train at a larger size"},
      {"class_and_box", "Wrong class and box", "Train for longer"},
      {"duplicate", "Duplicate", "Predict with a lower --nms"},
      {"background", "Background", "Look for objects without a label, and add images with none"},
      {"miss", "Miss", "Train at a larger size, and add examples like those that are missed"}};
}

struct Diagnosis {
  Mistake mistake = kNoMistake;
  int label = 0;
  float score = 0;
  // Mending it makes it a right detection of this class. Otherwise, mending removes it.
  std::optional<int> would_find;
};

// With the label that the detection was meant for, if that is clear.
std::pair<Mistake, int> mistake_of(const TestedImage& image, const Found& found) {
  const Nearest own =
      nearest_label(image, found.box, [&](int i) { return image.labels[i].label == found.label; });
  const Nearest other =
      nearest_label(image, found.box, [&](int i) { return image.labels[i].label != found.label; });
  if (own.overlap >= kBackgroundIou && own.overlap <= kMatchingIou) return {kPoorBox, own.index};
  if (other.overlap >= kMatchingIou) return {kWrongClass, other.index};
  if (own.overlap >= kMatchingIou) return {kDuplicate, kNone};
  return {std::max(own.overlap, other.overlap) <= kBackgroundIou ? kOnBackground : kClassAndBox,
          kNone};
}

// An object that was not found belongs to the best detection that was meant for it, or is a miss.
void diagnose(const TestedImage& image, const Matches& matches, std::vector<Diagnosis>& all) {
  std::vector<int> found_by = matches.found_by;
  for (int k = 0; k < std::ssize(image.found); ++k) {
    if (matches.verdicts[k] == Verdict::kIgnored) continue;
    Diagnosis& one =
        all.emplace_back(Diagnosis{kNoMistake, image.found[k].label, image.found[k].score});
    if (matches.verdicts[k] == Verdict::kRight) continue;
    const auto [mistake, meant] = mistake_of(image, image.found[k]);
    one.mistake = mistake;
    if (meant == kNone || found_by[meant] != kNone) continue;
    found_by[meant] = k;
    one.would_find = image.labels[meant].label;
  }
  for (std::size_t i = 0; i < found_by.size(); ++i) {
    if (found_by[i] == kNone && image.labels[i].counts())
      all.push_back({kMiss, image.labels[i].label});
  }
}

// A class whose objects are all missed has none once they are mended. It stays in the mean, and
// whole, or missing a class altogether would seem to cost less than missing most of it.
double ap_after_mending(Mistake mended, const std::vector<Diagnosis>& all,
                        const std::map<int, Index>& objects) {
  std::map<int, JudgedClass> classes;
  for (const auto& [label, count] : objects) classes[label].objects = count;
  for (const Diagnosis& one : all) {
    if (one.mistake == kMiss) {
      classes[one.label].objects -= mended == kMiss ? 1 : 0;
    } else if (one.mistake != mended || mended == kNoMistake) {
      classes[one.label].detections.push_back({one.score, one.mistake == kNoMistake});
    } else if (one.would_find) {
      classes[*one.would_find].detections.push_back({one.score, true});
    }
  }
  double sum = 0;
  for (const auto& [label, count] : objects) {
    const std::vector<double> curve =
        precision_curve_of(classes[label].detections, classes[label].objects);
    sum += curve.empty()
               ? 1
               : std::reduce(curve.begin(), curve.end()) / static_cast<double>(curve.size());
  }
  return objects.empty() ? 0 : sum / static_cast<double>(objects.size());
}

}  // namespace

LostAp lost_ap(const Evidence& evidence, std::span<const Matches> matches) {
  std::vector<Diagnosis> all;
  std::map<int, Index> objects;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    diagnose(evidence.images[i], matches[i], all);
    for (const Label& one : evidence.images[i].labels) {
      if (one.counts()) ++objects[one.label];
    }
  }
  LostAp lost{ap_after_mending(kNoMistake, all, objects), kinds_of_mistake()};
  for (int kind = 0; kind < kNoMistake; ++kind) {
    const auto mistake = static_cast<Mistake>(kind);
    lost.kinds[kind].count = std::ranges::count(all, mistake, &Diagnosis::mistake);
    lost.kinds[kind].gain = std::max(ap_after_mending(mistake, all, objects) - lost.ap, 0.0);
  }
  return lost;
}

}  // namespace lungo::analysis

// A score is no probability, and means something else for each class. So each disagreement is
// weighed by how the net has done on the rest of the set.
#include "eval/analysis/suspects.hpp"

#include <fmt/core.h>

#include <array>

#include "eval/evaluator.hpp"

namespace lungo::analysis {
namespace {

// The best score of a detection of its own class that fits the label.
float support_of(const TestedImage& image, const Label& label) {
  for (const Found& found : image.found) {
    if (found.label == label.label && iou(found.box, label.box) >= kMatchingIou) return found.score;
  }
  return 0;
}

enum class Setting { kAny, kClear, kHard };

// An object is hard to see in a heap of others, or where the image's edge cuts it.
Setting setting_of(const TestedImage& image, const Label& label) {
  constexpr float kHidden = 0.2F;
  const auto width = static_cast<float>(image.width);
  const auto height = static_cast<float>(image.height);
  const Box inner = Box::around(width / 2, height / 2, 0.99F * width, 0.99F * height);
  const auto hides = [&](const Label& other) {
    return &other != &label && coverage(label.box, other.box) > kHidden;
  };
  const bool is_hard =
      intersection(label.box, inner) != label.box || std::ranges::any_of(image.labels, hides);
  return is_hard ? Setting::kHard : Setting::kClear;
}

class TrackRecord {
 public:
  TrackRecord(const Evidence& evidence, const std::map<int, JudgedClass>& classes)
      : classes_(classes) {
    for (const TestedImage& image : evidence.images) {
      for (const Label& one : image.labels) {
        if (!one.counts()) continue;
        const float support = support_of(image, one);
        for (const Setting setting : {Setting::kAny, setting_of(image, one)})
          supports_[{one.label, setting}].push_back(support);
      }
    }
    for (auto& [kind, supports] : supports_) std::ranges::sort(supports);
  }

  // How often the other detections of its class, with scores like this wrong one's, are right.
  // Its own score counts as one more of them.
  double precision_at(const Found& found) const {
    constexpr Index kNeighbours = 20;  // On each side.
    const std::vector<JudgedDetection>& all = classes_.at(found.label).detections;
    const Index rank =
        std::ranges::lower_bound(all, found.score, std::greater(), &JudgedDetection::score) -
        all.begin();
    const auto first = all.begin() + std::max<Index>(rank - kNeighbours, 0);
    const auto last = all.begin() + std::min(rank + kNeighbours + 1, std::ssize(all));
    const auto right = std::ranges::count(first, last, true, &JudgedDetection::right);
    return (static_cast<double>(right) + std::clamp(found.score, 0.F, 1.F)) /
           static_cast<double>(last - first);
  }

  // How often the class's labels in this setting are seen far more clearly than one with this
  // support.
  double share_seen_better(int label, Setting setting, float support) const {
    constexpr float kFactor = 8;
    constexpr float kLeastSeen = 0.1F;
    constexpr std::size_t kFewestAlike = 10;
    if (supports_.at({label, setting}).size() < kFewestAlike) setting = Setting::kAny;
    const std::vector<float>& all = supports_.at({label, setting});
    const auto better =
        all.end() - std::ranges::upper_bound(all, std::max(kFactor * support, kLeastSeen));
    return static_cast<double>(better) / static_cast<double>(all.size());
  }

 private:
  const std::map<int, JudgedClass>& classes_;
  std::map<std::pair<int, Setting>, std::vector<float>> supports_;
};

// What a wrong detection says of the labels, if the net is right. A second box on an object that
// is found says nothing.
std::optional<std::pair<Suspect::Kind, int>> accusation(const TestedImage& image,
                                                        const Found& found) {
  using enum Suspect::Kind;
  const auto is_doubted = [&](int i) {
    return support_of(image, image.labels[i]) < found.score / 2;
  };
  const Nearest any = nearest_label(image, found.box, [](int /*i*/) { return true; });
  if (any.overlap >= kMatchingIou) {
    if (image.labels[any.index].label == found.label || !is_doubted(any.index)) return std::nullopt;
    return std::pair(kWrongClass, any.index);
  }
  const Nearest own = nearest_label(image, found.box, [&](int i) {
    return image.labels[i].label == found.label && is_doubted(i);
  });
  return own.overlap > kBackgroundIou ? std::pair(kPoorBox, own.index)
                                      : std::pair(kUnlabelled, kNone);
}

// A label has one suspect at most, and so has a place without one.
std::vector<Suspect> suspects_of_image(const Evidence& evidence, Index place,
                                       const Matches& matches, const TrackRecord& record) {
  constexpr double kLeastSuspicion = 0.5;
  const TestedImage& image = evidence.images[place];
  std::vector<Suspect> suspects;
  std::vector<bool> is_accused(image.labels.size());
  for (std::size_t k = 0; k < image.found.size(); ++k) {
    const Found& found = image.found[k];
    if (matches.verdicts[k] != Verdict::kWrong) continue;
    // A classifier always answers, however unsure it is.
    const double suspicion = record.precision_at(found) * (evidence.detects ? 1 : found.score);
    const bool is_repeat = std::ranges::any_of(suspects, [&](const Suspect& earlier) {
      return iou(earlier.found->box, found.box) >= kMatchingIou;
    });
    if (suspicion <= kLeastSuspicion || is_repeat) continue;
    const auto accused = accusation(image, found);
    if (!accused || (accused->second != kNone && is_accused[accused->second])) continue;
    suspects.push_back({accused->first, place, {}, found, suspicion});
    if (accused->second == kNone) continue;
    const Label& label = suspects.back().label.emplace(image.labels[accused->second]);
    is_accused[accused->second] = true;
    // Two witnesses: the net sees something else, and does not see what is labelled.
    if (evidence.detects) {
      suspects.back().suspicion =
          std::max(suspicion,
                   record.share_seen_better(label.label, Setting::kAny, support_of(image, label)));
    }
  }
  for (std::size_t i = 0; evidence.detects && i < image.labels.size(); ++i) {
    const Label& label = image.labels[i];
    if (is_accused[i] || !label.counts()) continue;
    const double suspicion =
        record.share_seen_better(label.label, setting_of(image, label), support_of(image, label));
    if (suspicion > kLeastSuspicion)
      suspects.push_back({Suspect::Kind::kNothingThere, place, label, {}, suspicion});
  }
  return suspects;
}

}  // namespace

const char* Suspect::key() const {
  constexpr std::array kKeys = {"wrong_class", "poor_box", "unlabelled", "nothing_there"};
  return kKeys.at(static_cast<int>(kind));
}

std::string Suspect::describe(const std::vector<std::string>& class_names) const {
  const std::string labelled = label ? class_name(class_names, label->label) : "";
  const std::string seen = found ? class_name(class_names, found->label) : "";
  if (kind == Kind::kWrongClass) return fmt::format("labelled {}, looks like {}", labelled, seen);
  if (kind == Kind::kPoorBox) return fmt::format("{} with a box that is off", labelled);
  if (kind == Kind::kUnlabelled) return fmt::format("{} without a label", seen);
  return fmt::format("labelled {}, and none is seen", labelled);
}

std::vector<Suspect> suspects_in(const Evidence& evidence, std::span<const Matches> matches,
                                 const std::map<int, JudgedClass>& classes) {
  const TrackRecord record(evidence, classes);
  std::vector<Suspect> suspects;
  for (Index i = 0; i < std::ssize(matches); ++i)
    std::ranges::move(suspects_of_image(evidence, i, matches[i], record),
                      std::back_inserter(suspects));
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::suspicion);
  return suspects;
}

}  // namespace lungo::analysis

#include "layers/detection/multibox_targets.hpp"

#include <fmt/core.h>

#include <climits>

#include "boxes/matching.hpp"

namespace lungo {
namespace {

void require(bool holds, const Params& params, const char* field, const std::string& message,
             const char* help) {
  if (!holds) throw Error(params.where(field), message, help);
}

// A prior that lies mostly inside a crowd may well show an object that nobody has boxed.
void spare_crowd(const Heads& heads, Index image, const Box& crowd, std::span<float> targets) {
  constexpr float kMostly = 0.5F;
  for (Index prior = 0; prior < heads.priors; ++prior) {
    if (coverage(heads.prior_box(image, prior), crowd) < kMostly) continue;
    const std::span<float> own = targets.subspan(prior * heads.slots, heads.slots);
    std::replace(own.begin(), own.end(), kNegativeTarget, kNoTarget);
  }
}

}  // namespace

MultiBoxTargets::Mining MultiBoxTargets::mining_in(const Params& params) {
  const auto name = params.get<std::string>("mining_type");
  if (params.has("do_neg_mining")) {
    const bool wanted = params.get<bool>("do_neg_mining");
    if (!wanted && !params.has("mining_type")) return Mining::kNone;
    require(wanted == (name != "NONE"), params, "do_neg_mining",
            "its `do_neg_mining` contradicts its `mining_type`", "remove `do_neg_mining`");
  }
  if (name == "NONE") return Mining::kNone;
  return name == "MAX_NEGATIVE" ? Mining::kMaxNegative : Mining::kHardExample;
}

MultiBoxTargets::MultiBoxTargets(const Params& params, Index classes)
    : mining_(mining_in(params)),
      // RefineDet's first loss is told apart from a detector of one class only by this field.
      class_map_{params.get<Index>("background_label_id"),
                 params.get<bool>("map_object_to_agnostic") ||
                     (classes == 2 && params.has("objectness_score"))},
      matches_priors_(params.get<bool>("use_prior_for_matching")),
      matches_every_prior_(params.get<std::string>("match_type") == "PER_PREDICTION"),
      uses_difficult_(params.get<bool>("use_difficult_gt")),
      ignores_cross_boundary_(params.get<bool>("ignore_cross_boundary_bbox")),
      overlap_threshold_(params.get<float>("overlap_threshold")),
      negative_overlap_(params.get<float>("neg_overlap")),
      negatives_per_positive_(params.get<float>("neg_pos_ratio")),
      least_negatives_(params.get<Index>("min_negatives")),
      sample_size_(params.get<Index>("sample_size")),
      suppresses_priors_(params.get<bool>("use_prior_for_nms")) {
  if (mines() && params.has("nms_param")) {
    const Nms rule = nms_in(params.child("nms_param"));
    if (rule.threshold > 0) nms_ = rule;
  }
  const bool has_background = class_map_.background < classes;
  require(has_background || params.get<std::string>("conf_loss_type") == "LOGISTIC", params,
          "background_label_id",
          fmt::format("its background is class {}, but `num_classes` is {}", class_map_.background,
                      classes),
          "count the background among the classes");
  require(!class_map_.agnostic || classes == (has_background ? 2 : 1), params, "num_classes",
          fmt::format("it maps all objects to one class, but `num_classes` is {}", classes),
          "make it 2, or remove `map_object_to_agnostic`");
  require(!mines() || params.get<bool>("share_location"), params, "share_location",
          "it cannot mine with a box for each class",
          "set `mining_type: NONE`, or `share_location: true`");
  require(negatives_per_positive_ >= 0, params, "neg_pos_ratio", "its `neg_pos_ratio` is negative",
          "give one such as 3");
  require(mining_ != Mining::kHardExample || sample_size_ > 0, params, "sample_size",
          "HARD_EXAMPLE needs a `sample_size` of 1 or more", "give one such as 64");
  require(mining_ == Mining::kMaxNegative || least_negatives_ == 0, params, "min_negatives",
          "`min_negatives` is for `mining_type: MAX_NEGATIVE`", "remove it, or mine that way");
}

void MultiBoxTargets::check(std::span<const GroundTruthRow> rows, int input,
                            const Heads& heads) const {
  check_truths(rows, input, {class_map_.agnostic ? INT_MAX : heads.classes, class_map_.background});
  for (const GroundTruthRow& row : rows) {
    if (row.image < static_cast<float>(heads.images)) continue;
    throw Error(
        fmt::format("a labelled box belongs to image {} of a batch of {}", row.image, heads.images),
        "take the images and the labels from one data layer");
  }
}

void MultiBoxTargets::match(const Heads& heads, Index image, std::span<const GroundTruthRow> rows,
                            std::span<float> targets) const {
  const bool by_class = !matches_priors_ && heads.slots > 1;
  std::vector<std::vector<int>> objects(by_class ? heads.slots : 1);
  std::vector<Box> crowds;
  for (int i = 0; i < std::ssize(rows); ++i) {
    const GroundTruthRow& row = rows[i];
    if (row.is_placeholder() || static_cast<Index>(row.image) != image) continue;
    if (row.difficult == GroundTruthRow::kCrowd) {
      crowds.push_back(row.box);
    } else if (uses_difficult_ || row.difficult == 0) {
      objects[by_class ? class_map_.class_of(row) : 0].push_back(i);
    }
  }
  const bool sits_out = mines() && objects[0].empty() && least_negatives_ == 0;
  std::fill(targets.begin(), targets.end(), sits_out ? kNoTarget : kNegativeTarget);
  if (sits_out) return;

  for (Index slot = 0; slot < std::ssize(objects); ++slot) {
    if (mines() || !objects[slot].empty())
      match_slot(heads, image, slot, rows, objects[slot], targets);
  }
  for (const Box& crowd : crowds) spare_crowd(heads, image, crowd, targets);
}

void MultiBoxTargets::match_slot(const Heads& heads, Index image, Index slot,
                                 std::span<const GroundTruthRow> rows,
                                 const std::vector<int>& objects, std::span<float> targets) const {
  BoxList candidates;
  candidates.reserve(heads.priors);
  for (Index prior = 0; prior < heads.priors; ++prior) {
    const Box box =
        matches_priors_ ? heads.prior_box(image, prior) : heads.predicted_box(image, prior, slot);
    const bool left_out = ignores_cross_boundary_ && box != box.clipped();
    candidates.push_back(left_out ? Box{} : box);
    if (mines() && (left_out || !heads.may_hold_object(image, prior))) targets[prior] = kNoTarget;
  }
  std::vector<Box> ground_truths;
  ground_truths.reserve(objects.size());
  for (const int row : objects) ground_truths.push_back(rows[row].box);

  NearestTruths nearest = nearest_truths(candidates, ground_truths);
  for (Index prior = 0; prior < heads.priors; ++prior) {
    const float overlap = nearest.overlaps[prior];
    if (!matches_every_prior_ || overlap < overlap_threshold_)
      nearest.ground_truths[prior] = kUnmatched;
    if (mining_ == Mining::kMaxNegative && overlap >= negative_overlap_) targets[prior] = kNoTarget;
  }
  const std::vector<int> partners = pair_off(candidates, ground_truths);
  for (int ground_truth = 0; ground_truth < std::ssize(partners); ++ground_truth) {
    if (partners[ground_truth] != kUnmatched)
      nearest.ground_truths[partners[ground_truth]] = ground_truth;
  }
  for (Index prior = 0; prior < heads.priors; ++prior) {
    if (nearest.ground_truths[prior] == kUnmatched) continue;
    const int row = objects[nearest.ground_truths[prior]];
    targets[prior * heads.slots + heads.slot_of(class_map_.class_of(rows[row]))] =
        static_cast<float>(row);
  }
}

Index MultiBoxTargets::quota(const Heads& heads, std::span<const float> targets) const {
  if (mining_ == Mining::kHardExample) return sample_size_;
  const Index positives =
      std::count_if(targets.begin(), targets.end(), [](float target) { return target >= 0; });
  const float wanted = static_cast<float>(positives) * negatives_per_positive_;
  return std::max(static_cast<Index>(std::min(static_cast<float>(heads.priors), wanted)),
                  least_negatives_);
}

void MultiBoxTargets::mine(const Heads& heads, Index image, std::span<const float> losses,
                           std::span<float> targets) const {
  const Index most = quota(heads, targets);
  const std::vector<float> before(targets.begin(), targets.end());
  std::vector<ScoredBox> chosen;
  chosen.reserve(heads.priors);
  for (int prior = 0; prior < heads.priors; ++prior) {
    const bool is_safe = mining_ == Mining::kMaxNegative && targets[prior] >= 0;
    if (is_safe || targets[prior] == kNoTarget) continue;
    targets[prior] = kNoTarget;
    // NaN is chosen first, so that it shows in the loss.
    chosen.push_back({std::isnan(losses[prior]) ? INFINITY : losses[prior], 0, prior});
    if (!nms_) continue;
    chosen.back().box =
        suppresses_priors_ ? heads.prior_box(image, prior) : heads.predicted_box(image, prior, 0);
  }
  if (nms_) {
    Nms rule = *nms_;
    rule.most_kept = most;
    chosen = suppress(std::move(chosen), rule);
  }
  keep_highest(chosen, most);
  for (const ScoredBox& one : chosen) targets[one.index] = before[one.index];
}

}  // namespace lungo

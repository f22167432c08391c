#include "layers/detection/multibox_targets.hpp"

#include <fmt/core.h>

#include <climits>

#include "boxes/block_nms.hpp"
#include "boxes/matching.hpp"

namespace lungo {
namespace {

using Mining = MultiBoxTargets::Mining;

void require(bool holds, const Params& params, const char* field, const std::string& message,
             const char* help) {
  if (!holds) throw Error(params.where(field), message, help);
}

Mining mining_in(const Params& params) {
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

// The rows of the labels among which an image's lie.
struct RowRange {
  struct Union {
    constexpr RowRange operator()(const RowRange& a, const RowRange& b) const {
      return {std::min(a.first, b.first), std::max(a.end, b.end)};
    }
  };

  int first = INT_MAX;
  int end = 0;
};

struct Matching {
  static constexpr bool is_of(const GroundTruthRow& row, Index image) {
    return row.image >= static_cast<float>(image) && row.image < static_cast<float>(image + 1);
  }
  // The net reports a label that is out of range, but only later.
  constexpr bool is_learnt(const GroundTruthRow& row, Index image) const {
    const bool has_class = rule.class_map.agnostic ||
                           (row.label >= 0 && row.label < static_cast<float>(heads.classes));
    return is_of(row, image) && has_class && row.difficult != GroundTruthRow::kCrowd &&
           (rule.uses_difficult || row.difficult == 0);
  }
  constexpr bool by_class() const { return !rule.matches_priors && heads.slots > 1; }

  MultiBoxTargets rule;
  Heads heads;
  const GroundTruthRow* rows;
  Index row_count;
  Candidate* candidates;  // For each prior of each image.
  Pairing* pairings;      // For each row, for each image.
  float* targets;
};

LUNGO_KERNEL void match_slot(const Block& block, Index image, Index slot, RowRange range,
                             const Matching& m) {
  const Heads& heads = m.heads;
  const MultiBoxTargets& rule = m.rule;
  Candidate* candidates = m.candidates + image * heads.priors;
  float* targets = m.targets + heads.box_number(image, 0, 0);
  for (const Index prior : block.share(heads.priors)) {
    const Box box = rule.matches_priors ? heads.prior_box(image, prior)
                                        : heads.predicted_box(image, prior, slot);
    const bool left_out = rule.ignores_cross_boundary && box != box.clipped();
    candidates[prior] = {left_out ? Box{} : box};
    if (rule.mines() && (left_out || !heads.may_hold_object(image, prior)))
      targets[prior] = kNoTarget;
  }
  const auto box_of = [&](int row) {
    const GroundTruthRow& object = m.rows[row];
    const bool takes_part =
        m.is_learnt(object, image) && (!m.by_class() || rule.class_map.class_of(object) == slot);
    return takes_part ? object.box : Box{};
  };
  const Matcher<decltype(box_of)> matcher{
      candidates, heads.priors, std::min(range.first, range.end),
      range.end,  box_of,       m.pairings + image * m.row_count};
  matcher.find_nearest(block);
  for (const Index prior : block.share(heads.priors)) {
    Candidate& own = candidates[prior];
    if (!rule.matches_every_prior || own.overlap < rule.overlap_threshold) own.object = kUnmatched;
    if (rule.mining == Mining::kMaxNegative && own.overlap >= rule.negative_overlap)
      targets[prior] = kNoTarget;
  }
  matcher.pair_off(block);
  for (const Index prior : block.share(heads.priors)) {
    const int row = candidates[prior].object;
    if (row == kUnmatched) continue;
    targets[prior * heads.slots + heads.slot_of(rule.class_map.class_of(m.rows[row]))] =
        static_cast<float>(row);
  }
}

LUNGO_KERNEL void match_image(const Block& block, Index image, const Matching& m) {
  const Heads& heads = m.heads;
  RowRange range;
  int objects = 0;
  for (const Index row : block.share(m.row_count)) {
    if (!Matching::is_of(m.rows[row], image)) continue;
    range = RowRange::Union()(range, {static_cast<int>(row), static_cast<int>(row) + 1});
    objects += m.is_learnt(m.rows[row], image) ? 1 : 0;
  }
  range = block.reduce(range, RowRange::Union());
  objects = block.scan(objects).total;

  float* targets = m.targets + heads.box_number(image, 0, 0);
  const bool sits_out = m.rule.mines() && objects == 0 && m.rule.least_negatives == 0;
  for (const Index i : block.share(heads.priors * heads.slots))
    targets[i] = sits_out ? kNoTarget : kNegativeTarget;
  if (sits_out) return;
  block.sync();
  for (Index slot = 0; slot < (m.by_class() ? heads.slots : 1); ++slot)
    match_slot(block, image, slot, range, m);

  // A prior that lies mostly inside a crowd may well show an object that nobody has boxed.
  for (int row = range.first; row < range.end; ++row) {
    const GroundTruthRow& crowd = m.rows[row];
    if (!Matching::is_of(crowd, image) || crowd.difficult != GroundTruthRow::kCrowd) continue;
    for (const Index prior : block.share(heads.priors)) {
      if (coverage(heads.prior_box(image, prior), crowd.box) < 0.5F) continue;
      for (Index i = prior * heads.slots; i < (prior + 1) * heads.slots; ++i) {
        if (targets[i] == kNegativeTarget) targets[i] = kNoTarget;
      }
    }
  }
}

// Each array has room for every prior of the batch. The last three serve NMS alone.
struct Mine {
  MultiBoxTargets rule;
  Heads heads;
  const float* losses;
  float* targets;
  RankKey* keys;
  RankKey* unranked;
  RankKey* ranked;
  Box* kept;
};

LUNGO_KERNEL Index quota(const Block& block, const Mine& m, const float* targets) {
  if (m.rule.mining == Mining::kHardExample) return m.rule.sample_size;
  int positives = 0;
  for (const Index prior : block.share(m.heads.priors)) positives += targets[prior] >= 0 ? 1 : 0;
  const float wanted =
      static_cast<float>(block.scan(positives).total) * m.rule.negatives_per_positive;
  return std::max(static_cast<Index>(std::min(static_cast<float>(m.heads.priors), wanted)),
                  m.rule.least_negatives);
}

LUNGO_KERNEL void mine_image(const Block& block, Index image, const Mine& m) {
  const Index priors = m.heads.priors;
  const Index first = image * priors;
  float* targets = m.targets + first;
  RankKey* keys = m.keys + first;
  const Index most = quota(block, m, targets);
  for (const Index prior : block.share(priors)) {
    const bool is_safe = m.rule.mining == Mining::kMaxNegative && targets[prior] >= 0;
    const float loss = m.losses[first + prior];
    // NaN is chosen first, so that it shows in the loss.
    keys[prior] = is_safe || targets[prior] == kNoTarget
                      ? 0
                      : rank_key(loss == loss ? loss : INFINITY, prior);
  }
  // What is chosen loses its key, and what still has one then loses its target.
  const auto key_of = [&](Index prior) { return keys[prior]; };
  RankKey least = ~RankKey{0};
  if (m.rule.nms) {
    Nms nms = *m.rule.nms;
    nms.most_kept = most;
    const RankKey* ranked = m.ranked + first;
    const auto box_of = [&](Index i) {
      return m.rule.suppresses_priors ? m.heads.prior_box(image, index_in(ranked[i]))
                                      : m.heads.predicted_box(image, index_in(ranked[i]), 0);
    };
    const Index count = block.rank_best(priors, nms.top_k < 0 ? priors : nms.top_k, key_of,
                                        m.unranked + first, m.ranked + first);
    suppress(block, count, nms, box_of, m.kept + first,
             [&](Index i, Index /*place*/) { keys[index_in(ranked[i])] = 0; });
  } else {
    least = block.top_k(priors, most, key_of);
  }
  for (const Index prior : block.share(priors)) {
    if (keys[prior] != 0 && keys[prior] < least) targets[prior] = kNoTarget;
  }
}

enum TargetScratch { kCandidates, kPairings, kKeys, kUnranked, kRanked, kKept };

}  // namespace

MultiBoxTargets::MultiBoxTargets(const Params& params, Index classes)
    : mining(mining_in(params)),
      // RefineDet's first loss is told apart from a detector of one class only by this field.
      class_map{params.get<Index>("background_label_id"),
                params.get<bool>("map_object_to_agnostic") ||
                    (classes == 2 && params.has("objectness_score"))},
      matches_priors(params.get<bool>("use_prior_for_matching")),
      matches_every_prior(params.get<std::string>("match_type") == "PER_PREDICTION"),
      uses_difficult(params.get<bool>("use_difficult_gt")),
      ignores_cross_boundary(params.get<bool>("ignore_cross_boundary_bbox")),
      overlap_threshold(params.get<float>("overlap_threshold")),
      negative_overlap(params.get<float>("neg_overlap")),
      negatives_per_positive(params.get<float>("neg_pos_ratio")),
      least_negatives(params.get<Index>("min_negatives")),
      sample_size(params.get<Index>("sample_size")),
      suppresses_priors(params.get<bool>("use_prior_for_nms")) {
  if (mines() && params.has("nms_param")) {
    const Nms rule = nms_in(params.child("nms_param"));
    if (rule.threshold > 0) nms = rule;
  }
  const bool has_background = class_map.background < classes;
  require(has_background || params.get<std::string>("conf_loss_type") == "LOGISTIC", params,
          "background_label_id",
          fmt::format("its background is class {}, but `num_classes` is {}", class_map.background,
                      classes),
          "count the background among the classes");
  require(!class_map.agnostic || classes == (has_background ? 2 : 1), params, "num_classes",
          fmt::format("it maps all objects to one class, but `num_classes` is {}", classes),
          "make it 2, or remove `map_object_to_agnostic`");
  require(!mines() || params.get<bool>("share_location"), params, "share_location",
          "it cannot mine with a box for each class",
          "set `mining_type: NONE`, or `share_location: true`");
  require(negatives_per_positive >= 0, params, "neg_pos_ratio", "its `neg_pos_ratio` is negative",
          "give one such as 3");
  require(mining != Mining::kHardExample || sample_size > 0, params, "sample_size",
          "HARD_EXAMPLE needs a `sample_size` of 1 or more", "give one such as 64");
  require(mining == Mining::kMaxNegative || least_negatives == 0, params, "min_negatives",
          "`min_negatives` is for `mining_type: MAX_NEGATIVE`", "remove it, or mine that way");
}

Declaration::Labels MultiBoxTargets::labels_at(int input, const Heads& heads) const {
  return {.input = input,
          .classes = class_map.agnostic ? INT_MAX : heads.classes,
          .of_objects = true,
          .first = 0,
          .passes_over_zero = false,
          .background = static_cast<int>(std::min<Index>(class_map.background, INT_MAX)),
          .images = heads.images,
          .remedy = kNumberClassesRemedy};
}

std::vector<Index> MultiBoxTargets::scratch_floats(const Heads& heads, const Shape& labels) const {
  const Index priors = heads.images * heads.priors;
  const Index suppressed = nms ? priors : 0;
  return {floats_of<Candidate>(priors),
          floats_of<Pairing>(heads.images * labels.count() / GroundTruthRow::kValues),
          floats_of<RankKey>(mines() ? priors : 0),
          floats_of<RankKey>(suppressed),
          floats_of<RankKey>(suppressed),
          floats_of<Box>(suppressed)};
}

void MultiBoxTargets::match(const Context& c, const Heads& heads, const Tensor& labels,
                            float* targets) const {
  const Matching matching{*this,
                          heads,
                          items_in<GroundTruthRow>(labels),
                          labels.count() / GroundTruthRow::kValues,
                          items_in<Candidate>(c.scratch[kCandidates]),
                          items_in<Pairing>(c.scratch[kPairings]),
                          targets};
  parallel_for<match_image>(c.device, Blocks{heads.images}, matching);
}

void MultiBoxTargets::mine(const Context& c, const Heads& heads, const float* losses,
                           float* targets) const {
  const Mine mining_of_batch{*this,
                             heads,
                             losses,
                             targets,
                             items_in<RankKey>(c.scratch[kKeys]),
                             items_in<RankKey>(c.scratch[kUnranked]),
                             items_in<RankKey>(c.scratch[kRanked]),
                             items_in<Box>(c.scratch[kKept])};
  parallel_for<mine_image>(c.device, Blocks{heads.images}, mining_of_batch);
}

}  // namespace lungo

// MultiBoxLoss's work on the host: which object each prior is to find, and which priors count.
#pragma once

#include "layers/detection/ground_truth_rows.hpp"
#include "layers/detection/heads.hpp"

namespace lungo {

/// Each box of each prior has a target: its object's row in the labels, or one of these.
constexpr float kNegativeTarget = -1;
constexpr float kNoTarget = -2;

struct ClassMap {
  constexpr Index class_of(const GroundTruthRow& row) const {
    return agnostic ? (background == 0 ? 1 : 0) : static_cast<Index>(row.label);
  }

  Index background = 0;
  bool agnostic = false;  ///< All objects are of one class.
};

class MultiBoxTargets {
 public:
  MultiBoxTargets(const Params& params, Index classes);

  const ClassMap& class_map() const { return class_map_; }
  bool mines() const { return mining_ != Mining::kNone; }
  bool matches_priors() const { return matches_priors_; }
  bool reads_offsets() const { return !matches_priors_ || (nms_ && !suppresses_priors_); }

  void check(std::span<const GroundTruthRow> rows, int input, const Heads& heads) const;
  /// Fills the targets of one image. Where it mines, a negative is as yet only a candidate.
  void match(const Heads& heads, Index image, std::span<const GroundTruthRow> rows,
             std::span<float> targets) const;
  /// Takes the target from each prior of one image that is not chosen for its loss.
  void mine(const Heads& heads, Index image, std::span<const float> losses,
            std::span<float> targets) const;

 private:
  enum class Mining { kNone, kMaxNegative, kHardExample };

  static Mining mining_in(const Params& params);
  void match_slot(const Heads& heads, Index image, Index slot, std::span<const GroundTruthRow> rows,
                  const std::vector<int>& objects, std::span<float> targets) const;
  Index quota(const Heads& heads, std::span<const float> targets) const;

  Mining mining_;
  ClassMap class_map_;
  bool matches_priors_;
  bool matches_every_prior_;
  bool uses_difficult_;
  bool ignores_cross_boundary_;
  float overlap_threshold_;
  float negative_overlap_;
  float negatives_per_positive_;
  Index least_negatives_;
  Index sample_size_;
  std::optional<Nms> nms_;
  bool suppresses_priors_;
};

}  // namespace lungo

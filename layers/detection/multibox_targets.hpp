// For MultiBoxLoss: which object each prior is to find, and which priors count.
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

/// A plain value, for kernels.
struct MultiBoxTargets {
  enum class Mining { kNone, kMaxNegative, kHardExample };

  MultiBoxTargets(const Params& params, Index classes);

  constexpr bool mines() const { return mining != Mining::kNone; }
  /// What the net is to check of the labelled boxes at this input.
  Declaration::Labels labels_at(int input, const Heads& heads) const;
  std::vector<Index> scratch_floats(const Heads& heads, const Shape& labels) const;

  /// Where it mines, a negative is as yet only a candidate.
  void match(const Context& c, const Heads& heads, const Tensor& labels, float* targets) const;
  /// Takes the target from each prior that is not chosen for its loss.
  void mine(const Context& c, const Heads& heads, const float* losses, float* targets) const;

  Mining mining;
  ClassMap class_map;
  bool matches_priors;
  bool matches_every_prior;
  bool uses_difficult;
  bool ignores_cross_boundary;
  float overlap_threshold;
  float negative_overlap;
  float negatives_per_positive;
  Index least_negatives;
  Index sample_size;
  std::optional<Nms> nms;
  bool suppresses_priors;
};

}  // namespace lungo

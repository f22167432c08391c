// The learning rate as a function of the iteration.
#pragma once

#include "lungo/params.hpp"

namespace lungo {

class LearningRate {
 public:
  /// Throws Error for an unknown `lr_policy`, or one that lacks a field.
  explicit LearningRate(const Params& solver);

  float at(int iteration) const;
  /// How many drops the "step" or "multistep" policy has made, which Caffe's solver state records.
  int drops_at(int iteration) const;

 private:
  enum class Policy { kFixed, kStep, kExp, kInv, kMultistep, kPoly, kSigmoid, kCosine };

  double policy_at(int iteration) const;

  Policy policy_;
  double base_;
  double gamma_;
  double power_;
  double least_;
  double warmup_factor_;
  int step_size_;
  int last_iteration_;
  int warmup_;
  std::vector<Index> drops_;
};

}  // namespace lungo

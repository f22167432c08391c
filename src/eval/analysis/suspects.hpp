// The labels that are probably wrong: where a net that is usually right disagrees with them.
#pragma once

#include <optional>

#include "eval/analysis/matching.hpp"

namespace lungo::analysis {

struct Suspect {
  enum class Kind { kWrongClass, kPoorBox, kUnlabelled, kNothingThere };

  Kind kind = Kind::kWrongClass;
  Index image = 0;  ///< Its place in the evidence.
  std::optional<Label> label;
  std::optional<Found> found;
  /// From 0 to 1: how often the net is right in the other cases that are like this one.
  double suspicion = 0;

  const char* key() const;  ///< In JSON.
  /// "labelled cat, looks like dog"
  std::string describe(const std::vector<std::string>& class_names) const;
};

/// Those with a suspicion above a half, the highest first.
std::vector<Suspect> suspects_in(const Evidence& evidence, std::span<const Matches> matches,
                                 const std::map<int, JudgedClass>& classes);

}  // namespace lungo::analysis

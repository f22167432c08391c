// Runs a candidate on data.
#pragma once

#include "eval/scoring.hpp"
#include "quantize/candidate.hpp"

namespace lungo::quantize {

class Trial {
 public:
  /// An empty `database` stands for the net's own data.
  Trial(Candidate candidate, const std::string& database, NetOptions options, Backend& cpu);

  Net& net() const { return model_.net(); }

  /// Runs about this many samples, and none twice. `see` is given each tensor as it is
  /// written, and the node that wrote it.
  void watch(Index samples, const std::function<void(const Node&, ValueId, const Tensor&)>& see);
  /// On the batches that hold that many.
  std::vector<Score> score(Index samples, const ScoringOptions& scoring);

 private:
  Index batches_for(Index samples) const;

  Model model_;
};

}  // namespace lungo::quantize

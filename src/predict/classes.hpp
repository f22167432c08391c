// From a classifier's output to its best classes.
#pragma once

#include "predict/net_runner.hpp"

namespace lungo {

struct ClassScore {
  Index label = 0;
  float score = 0;
};

/// The last of the blobs that has one score for each class, whatever axes of 1 come with it, or
/// null.
const Blobs::value_type* find_class_scores(const Blobs& blobs);

/// From `names`, or else the number.
std::string name_of(Index label, const std::vector<std::string>& names);

/// Whether the file trains this blob through a softmax, so that it holds scores for one.
bool feeds_softmax_loss(const Params& net, const std::string& blob);

/// The best `count`, best first. With `softmax`, the scores become probabilities.
std::vector<ClassScore> best_classes(const std::vector<float>& scores, Index count, bool softmax);

}  // namespace lungo

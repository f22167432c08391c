// A deploy prototxt and its weights, in the terms of Caffe 1.0.
#pragma once

#include "export/deployed_net.hpp"

namespace lungo::deploy {

struct CaffePair {
  std::string prototxt;
  StoredWeights weights;
  std::vector<Node>
      lacking;  ///< Layers that Caffe 1.0 does not have. They are written as they are.
};

CaffePair to_caffe(const DeployedNet& net, Backend& cpu);

/// Runs the pair and the net that it came from on noise, and gives the largest difference, over the
/// largest value or 1. Throws Error if that is more than rounding explains.
double check_agreement(const DeployedNet& net, const CaffePair& pair, Backend& cpu);

}  // namespace lungo::deploy

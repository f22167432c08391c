// A net with some of its layers quantised.
#pragma once

#include <set>

#include "export/deployed_net.hpp"
#include "quantize/correlations.hpp"
#include "quantize/histogram.hpp"

namespace lungo::quantize {

struct Candidate {
  Params net;
  StoredWeights weights;
};

/// Layers go by their place in the folded net, whose order every candidate keeps.
using LayerSet = std::set<std::size_t>;

/// What calibration learns of a convolution's bottom.
struct InputStatistics {
  Histogram values;
  Correlations windows;
};
using Calibration = std::map<std::size_t, InputStatistics>;

/// A tested net with its BatchNorms folded, and for each layer that can have one, a quantised twin.
class Twins {
 public:
  Twins(const deploy::Request& request, Backend& cpu);

  const deploy::DeployedNet& folded() const { return folded_; }
  /// As Node::identity, in any candidate.
  std::uint64_t identity_of(std::size_t layer) const { return identities_[layer]; }

  /// To be filled in, for each layer that can compute in int8.
  Calibration empty_calibration() const;
  /// A layer that has seen no input only has its weights rounded. Throws Error if one has seen
  /// values that are not finite.
  void make(const Calibration& inputs);
  LayerSet made() const;

  /// `quantized` are some of those that were made.
  Candidate with(const LayerSet& quantized) const;

 private:
  struct Twin {
    Params params;
    StoredLayer stored;
  };

  deploy::DeployedNet folded_;
  std::vector<std::uint64_t> identities_;
  std::map<std::size_t, Twin> twins_;
};

}  // namespace lungo::quantize

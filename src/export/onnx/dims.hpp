// Which sizes of a net's blobs are known before it runs.
#pragma once

#include "export/deployed_net.hpp"

namespace lungo::deploy {

/// Sizes, or one of the two below.
using Dims = std::vector<Index>;
constexpr Index kVaries = -1;
constexpr Index kBatch = -2;

/// By ValueId.
std::vector<Dims> dims_for_fixed_batch(const Graph& graph);
/// Throws Error if the net takes only its own batch.
std::vector<Dims> dims_for_any_batch(const DeployedNet& net);

}  // namespace lungo::deploy

// Layers that only scale and shift each channel, and folding them into the filters before them.
#pragma once

#include "export/deployed_net.hpp"

namespace lungo::deploy {

/// y = scale * x + shift
struct ChannelLine {
  std::vector<float> scale;
  std::vector<float> shift;
};

/// Runs a layer that is known to compute such a line for each channel of its one bottom.
ChannelLine measure_line(const DeployedLayer& layer, Backend& cpu);
/// Of a BatchNorm or BN with stored statistics, or a Scale or Bias with a weight for each channel.
std::optional<ChannelLine> line_of(const DeployedLayer& layer, Backend& cpu);

/// Returns how many layers it has removed. A blob that is wanted, or read twice, ends a chain.
int fold_batch_norms(DeployedNet& net, Backend& cpu);

}  // namespace lungo::deploy

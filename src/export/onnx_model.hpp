// A net as an ONNX file.
#pragma once

#include "export/deployed_net.hpp"
#include "export/onnx/builder.hpp"

namespace lungo::deploy {

struct OnnxModel {
  std::string bytes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::string why_batch_is_fixed;  ///< Empty if it may have any size.
};

/// Throws one Error that names every layer that cannot be exported.
OnnxModel to_onnx(const DeployedNet& net, Backend& cpu);

}  // namespace lungo::deploy

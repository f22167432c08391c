// For a built-in layer whose outputs are planar, whatever the layout of its inputs.
#pragma once

#include "lungo/layer.hpp"

namespace lungo {

/// Its inputs are never converted.
class LayoutReader {
 public:
  virtual ~LayoutReader() = default;
  /// The layer to run if input 0, and so its gradient, has the channels last.
  virtual std::unique_ptr<Layer> reading_channels_last() const = 0;
};

}  // namespace lungo

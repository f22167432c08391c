// Every layer type that the process knows.
#pragma once

#include <map>

#include "lungo/gradient_check.hpp"

namespace lungo {

struct RegisteredLayer {
  LayerType type;
  std::unique_ptr<Layer> (*create)(const LayerSpec&);
  std::string plugin;  ///< Its path, or empty for a built-in layer.
};

const std::map<std::string, RegisteredLayer>& layer_registry();

/// The test cases of every type, by name.
std::vector<verify::LayerCase> layer_cases();

/// kOther for a type that is not known.
LayerRole role_of(const std::string& type);
LayerRole role_of(const Params& layer);

/// Whether the type's first top is a batch of images, prepared as `transform_param` says.
bool reads_images(const std::string& type);

}  // namespace lungo

// Reads a data layer's `transform_param`.
#pragma once

#include "data/transform.hpp"
#include "lungo/layer.hpp"

namespace lungo {

Transform transform_of(const LayerSpec& spec);
/// Only the part of it that moves no pixel.
Transform normalization_of(const LayerSpec& spec);

}  // namespace lungo

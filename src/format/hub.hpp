// Weights that are named by their repository on huggingface.co.
#pragma once

#include <string>

namespace lungo {

/// `name` itself, unless it is an OWNER/NAME that cannot be meant as a local path. Then the path of
/// that repository's model.safetensors in the hub's cache, which it first brings up to date.
std::string local_weights(const std::string& name);

}  // namespace lungo

// The reference of the registered layers, from the registry and the schema.
#pragma once

#include <string>
#include <vector>

namespace lungo {

/// Markdown. With no types, it is all of docs/layers.md. Throws Error for an unknown type.
std::string layer_reference(const std::vector<std::string>& types = {});

}  // namespace lungo

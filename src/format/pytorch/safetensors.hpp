// PyTorch's weights, as .safetensors files hold them.
#pragma once

#include <string_view>

#include "format/stored_files.hpp"

namespace lungo {

bool starts_like_safetensors(std::string_view bytes);

/// Under the rules of state_dict.hpp. Throws Error, naming `path`, for a damaged file.
StoredWeights parse_safetensors(std::string_view bytes, const std::string& path);

}  // namespace lungo

// What `lungo new` and `lungo import` both put in their output folder.
#pragma once

#include <map>

#include "runtime/weight_transfer.hpp"

namespace lungo::scaffold {

/// By their paths within a folder.
using Texts = std::map<std::string, std::string>;

/// Throws Error if the folder could not be made, or one of these files could not be written in it.
void require_room(const std::string& folder, const Texts& texts,
                  const std::vector<std::string>& others);

/// In the order of their paths, so that a folder that has its solver is whole.
void write_texts(const std::string& folder, const Texts& texts);

/// The layers of the model's first net that the files had.
StoredWeights loaded_layers(const Model& model, const MatchedWeights& matched);

}  // namespace lungo::scaffold

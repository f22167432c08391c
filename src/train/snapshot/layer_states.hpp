// What layers carry from one batch to the next, to and from a snapshot.
#pragma once

#include "format/stored_files.hpp"
#include "runtime/model.hpp"

namespace lungo {

using LayerStates = std::vector<StoredRun::LayerState>;

/// This worker's.
LayerStates own_layer_states(const Model& model);
/// Every worker's. They all call it.
LayerStates gather_layer_states(const Model& model);
/// A layer that has none among them starts afresh.
void restore_layer_states(Model& model, const LayerStates& states);

}  // namespace lungo
